package files

import (
	"bytes"

	"github.com/churnctl/churnctl/internal/files/internal/goroutines"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var goroutinesFormat = &format{line: func(l plaintext.Line) bool { return goroutines.Recognizes(l.Text) }, read: readGoroutines, ofProcess: true}

func readGoroutines(j *job) error {
	dumps, cut, err := goroutines.Parse(j.in)
	if err != nil {
		return err
	}
	if cut {
		j.note("its last goroutine was left out, since it is cut short", "")
	}
	for _, dump := range dumps {
		// One goroutine in a log is a panic, and no picture of the process.
		if len(dump.Sample) == 1 && len(j.formats) > 1 {
			continue
		}
		var buf bytes.Buffer
		if err := dump.WriteUncompressed(&buf); err != nil {
			return err
		}
		j.keepProfile(churnv1.Profile_KIND_GOROUTINE, j.timeOr(0), buf.Bytes())
	}
	return nil
}
