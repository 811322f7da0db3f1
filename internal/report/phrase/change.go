package phrase

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/churnctl/churnctl/internal/report"
)

// Diff returns a change as the lines of a unified diff. Each starts with "-",
// "+" or " ", and " …" stands for unchanged lines that are left out.
func Diff(c report.Change) []string {
	var lines []string
	unified := string(diff.Diff("", spread(c.Before), "", spread(c.After)))
	inHunk := false
	for line := range strings.Lines(unified) {
		switch {
		case strings.HasPrefix(line, "@@"):
			if inHunk {
				lines = append(lines, " …")
			}
			inHunk = true
		case inHunk:
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	if lines == nil && c.Before != "" {
		// The two differ only where they were cut or masked.
		return []string{" " + c.Before}
	}
	return lines
}

// spread puts each item of a JSON list on a line, so that a reordering shows as
// items that moved, and likewise each field of an object and line of a string.
func spread(value string) []byte {
	var items []json.RawMessage
	var text string
	var out bytes.Buffer
	switch data := []byte(value); {
	case value == "":
		return nil
	case json.Unmarshal(data, &items) == nil && len(items) > 0:
		for _, item := range items {
			_ = json.Compact(&out, item) // It has just been parsed.
			out.WriteByte('\n')
		}
		return out.Bytes()
	case json.Unmarshal(data, &text) == nil && strings.Contains(text, "\n"):
		out.WriteString(text)
	case json.Indent(&out, data, "", "  ") != nil:
		out.WriteString(value)
	}
	return append(out.Bytes(), '\n')
}
