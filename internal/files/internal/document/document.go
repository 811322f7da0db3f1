// Package document finds the JSON and YAML documents in a text, however they are
// laid out and whatever lies between them, and gives each as JSON.
//
// apimachinery decodes each YAML document, but its stream decoder cannot find them. It stops at
// the first cut line, takes a line after a timestamp for a string, merges the versions of a YAML
// watch that has no separators, and does not notice YAML that was cut in the middle of a value.
package document

import (
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
)

// ErrCut is the Err of a document that stops before its end.
var ErrCut = errors.New("it is cut short")

// Document is one JSON object. The items of a top-level array are documents of their own.
type Document struct {
	// JSON has balanced brackets unless Err is set. It is not otherwise checked.
	JSON string
	// Line is where the document starts, and Prefix what stands before it there.
	Line   int
	Prefix string
	// Err says what is wrong with the document. JSON then holds what could be read, if anything.
	Err error
	// MayBeCut marks YAML that ends without a line feed, and not as any document before it did.
	MayBeCut bool
}

// All yields the documents of a reader from plaintext.NewReader. An error comes last.
func All(r io.Reader) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		s := &splitter{yield: yield, endings: map[string]bool{}}
		for line, err := range plaintext.Lines(r) {
			if err != nil {
				s.fail(err)
			} else {
				s.line(line)
			}
			if s.stopped {
				return
			}
		}
		s.endYAML()
		s.cutJSON()
	}
}

type splitter struct {
	json    jsonState
	yaml    yamlState
	yield   func(Document, error) bool
	stopped bool
	endings map[string]bool
}

func (s *splitter) send(d Document) { s.stopped = s.stopped || !s.yield(d, nil) }

func (s *splitter) fail(err error) {
	if !s.stopped {
		s.yield(Document{}, err)
	}
	s.stopped = true
}

func (s *splitter) line(l plaintext.Line) {
	if strings.HasPrefix(l.Text, "\u00a0") || strings.HasPrefix(l.Text, " \u00a0") { // Indentation copied from a web page.
		l.Text = strings.ReplaceAll(l.Text, "\u00a0", " ")
	}
	if s.json.depth > 0 && !s.json.continues(l.Text) {
		s.cutJSON()
	}
	if s.json.depth > 0 || !s.yamlLine(l) {
		s.jsonLine(l)
	}
}
