package audit

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Azure's AKSAudit table names its columns once: in the header of the
// portal's CSV, or beside the rows of a reply from the query API.

// IsHeader reports whether a line names the columns of such a CSV file.
func IsHeader(line string) bool { return separator(line) != 0 }

// separator returns what parts a header's columns, or zero. A spreadsheet saves by its locale.
func separator(line string) rune {
	if !strings.Contains(line, "erb") && !strings.Contains(line, "ERB") {
		return 0
	}
	for _, sep := range ",;\t" {
		columns := canonical(strings.Split(strings.ReplaceAll(line, `"`, ""), string(sep)))
		if slices.Contains(columns, "AuditId") && slices.Contains(columns, "Verb") {
			return sep
		}
	}
	return 0
}

var columnNames = []string{
	"AuditId", "Stage", "Verb", "UserAgent", "SourceIps", "User", "ObjectRef", "ResponseStatus", "RequestUri", "Annotations",
	"RequestReceivedTime", "StageReceivedTime",
}

// canonical spells columns as Azure does, whatever case, padding and zone they were saved with.
func canonical(columns []string) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		column = strings.TrimSpace(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(column)), "[utc]"))
		if j := slices.IndexFunc(columnNames, func(name string) bool { return strings.EqualFold(name, column) }); j >= 0 {
			names[i] = columnNames[j]
		}
	}
	return names
}

// CSV yields the event of each row after the header. A row that is cut or damaged
// gives a *csv.ParseError, and any other error comes last.
func CSV(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		rows, err := fromHeader(bufio.NewReader(r))
		if err != nil {
			yield(Event{}, err)
			return
		}
		var columns []string
		for {
			cells, err := rows.Read()
			_, damaged := errors.AsType[*csv.ParseError](err)
			switch {
			case errors.Is(err, io.EOF):
				return
			case (err == nil || errors.Is(err, csv.ErrFieldCount)) && strings.Trim(strings.Join(cells, ""), " \t`") == "":
				// An empty row, or the end of a Markdown fence.
			case err != nil:
				if !yield(Event{}, err) || !damaged {
					return
				}
			case columns == nil:
				columns = canonical(cells)
			case !yield(row(columns, cells), nil):
				return
			}
		}
	}
}

// fromHeader blanks the lines before the header, so that errors count lines as the file does.
func fromHeader(in *bufio.Reader) (*csv.Reader, error) {
	for skipped := 0; ; skipped++ {
		line, err := in.ReadString('\n')
		if sep := separator(line); sep != 0 {
			rows := csv.NewReader(io.MultiReader(strings.NewReader(strings.Repeat("\n", skipped)+line), in))
			rows.Comma, rows.TrimLeadingSpace = sep, sep != '\t'
			return rows, nil
		}
		if err != nil {
			return nil, fmt.Errorf("find the header: %w", err)
		}
	}
}

// table reads {"columns": [{"name": ...}], "rows": [[...]]}, if those are the columns of AKSAudit.
func table(v gjson.Result) (events []Event, ok bool) {
	columns := canonical(texts(v.Get("columns.#.name")))
	if !slices.Contains(columns, "AuditId") {
		return nil, false
	}
	for _, cells := range v.Get("rows").Array() {
		events = append(events, row(columns, texts(cells)))
	}
	return events, true
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

func row(columns, cells []string) Event {
	object := map[string]string{}
	for i, cell := range cells[:min(len(cells), len(columns))] {
		name, cell := columns[i], strings.TrimSpace(cell)
		if strings.HasSuffix(name, "Time") {
			// The portal spells times for people. Only the American spelling says which number is the month.
			if at, err := time.Parse("1/2/2006, 3:04:05 PM", strings.ReplaceAll(cell, "\u202f", " ")); err == nil {
				cell = at.Format(time.RFC3339Nano)
			}
		}
		object[name] = cell
	}
	data, _ := json.Marshal(object) // Strings always encode.
	return plain(gjson.ParseBytes(data))
}
