package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/logs"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	"github.com/churnctl/churnctl/internal/files/internal/textdiff"
	"github.com/churnctl/churnctl/internal/files/internal/walk"
)

// file is an input and what is known of it.
type file struct {
	*walk.File
	formats []*format
	// nests says that the text holds JSON or YAML.
	nests bool
	// digest is blind to a text's encoding, indentation and blank lines.
	digest string
	// damage is what ends a text early.
	damage error

	// logger is the pod in the prefix of every log line, unless manyLoggers is set.
	logger      place
	manyLoggers bool

	used  bool
	notes []note
}

// survey finds the file's formats.
func (f *file) survey(ctx context.Context) error {
	for _, format := range formats {
		if format.head != nil && format.head(f.Head) {
			f.formats = append(f.formats, format)
			return nil
		}
	}
	if !plaintext.Is(f.Head) {
		return nil
	}
	in, err := f.Open()
	if err == nil {
		defer in.Close()
		err = f.surveyLines(plaintext.NewReader(walk.WithContext(ctx, in)))
	}
	if walk.Fatal(err) {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	f.damage = err
	return nil
}

func (f *file) surveyLines(r io.Reader) error {
	digest := sha256.New()
	defer func() { f.digest = string(digest.Sum(nil)) }()
	var buf []byte
	var nested nesting
	var hunks textdiff.Scanner
	for line, err := range plaintext.Lines(r) {
		if err != nil {
			return err
		}
		body := strings.TrimSpace(line.Text)
		if body == "" {
			continue
		}
		buf = append(append(buf[:0], body...), '\n')
		digest.Write(buf)
		if nested.hides(line.Text) || hunks.Inside(line.Text) && !textdiff.Recognizes(body) {
			continue
		}
		line.Text = body
		for _, format := range formats {
			if format.line != nil && format.line(line) {
				if !slices.Contains(f.formats, format) {
					f.formats, f.nests = append(f.formats, format), f.nests || format.nests
				}
				nested.open = nested.open || format.nests
				if format == logsFormat && !f.manyLoggers {
					f.sawLogger(body)
				}
				break
			}
		}
	}
	return nil
}

func (f *file) sawLogger(line string) {
	prefix, _ := logs.SplitPrefix(line)
	at := place{prefix.Namespace, prefix.Pod, prefix.Container}
	if f.logger.pod == "" {
		f.logger = place{own(at.namespace), own(at.pod), own(at.container)}
	}
	f.manyLoggers = at.pod == "" || at != f.logger
}

// nesting tells the lines inside JSON or YAML, which may quote a log, from an indented paste after it.
type nesting struct{ open bool }

// hides reports whether the line is inside a document. Prose, a fence or a prompt ends that.
func (n *nesting) hides(line string) bool {
	if line != "" && ('A' <= line[0] && line[0] <= 'Z' || line[0] == '`' || line[0] == '$') {
		n.open = false
	}
	return n.open && isIndented(line)
}

func isIndented(line string) bool {
	return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") || strings.HasPrefix(line, "\u00a0")
}

// start returns as much of a line as it takes to recognize it.
func start(line plaintext.Line) string { return line.Text[:min(len(line.Text), 4096)] }

// upToDamage ends a text where it is damaged, which the survey has noted.
type upToDamage struct{ r io.Reader }

func (u upToDamage) Read(p []byte) (int, error) {
	n, err := u.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !walk.Fatal(err) {
		err = io.EOF
	}
	return n, err
}
