package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	"github.com/churnctl/churnctl/internal/files/internal/walk"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// job is the reading of one file in one format. A job of a process runs beside
// others, so it keeps its records for flush and changes nothing in the reader.
type job struct {
	*reader
	*file
	ctx    context.Context
	format *format
	now    time.Time

	// in is the file's content. A text comes as UTF-8 with line feeds.
	in   io.Reader
	kept []*churnv1.Record
	// exported marks a profile that churnctl wrote.
	exported bool
	// refused is the receiver's error, which goes back to the caller as it is.
	refused error
}

func (j *job) run() error { return j.runWith(j.format.read) }

func (j *job) runWith(read func(*job) error) error {
	in, err := j.Open()
	if err == nil {
		defer in.Close()
		if j.in = walk.WithContext(j.ctx, in); j.format.line != nil {
			j.in = plaintext.NewReader(upToDamage{j.in})
		}
		err = read(j)
	}
	switch {
	case j.refused != nil:
		return j.refused
	case walk.Fatal(err), errors.Is(err, bundle.ErrNewer):
		return fmt.Errorf("%s: %w", j.Name, err)
	case err != nil:
		j.note(walk.Explain(err))
	}
	return nil
}

// emit passes on a record that is not of a process.
func (j *job) emit(record *churnv1.Record) error {
	j.used = true
	j.refused = j.send(record)
	return j.refused
}

// keep holds a record of the file's process, unless the record names another.
func (j *job) keep(record *churnv1.Record) {
	if record.Target == nil {
		record.Target = j.places.of(j.file)
	}
	j.kept = append(j.kept, record)
}

func (j *job) flush() error {
	switch j.in = nil; {
	case len(j.kept) == 0 || j.isCopy():
		j.kept = nil
	case j.exported:
		j.exports = append(j.exports, j)
	default:
		return j.sendKept()
	}
	return nil
}

func (j *job) sendKept() error {
	kept := j.kept
	j.kept, j.used = nil, true
	for _, record := range kept {
		if record.GetMetrics() != nil && record.GetTimeUnixNano() == 0 {
			j.untimed = append(j.untimed, record)
		} else if err := j.send(record); err != nil {
			return err
		}
	}
	return nil
}

// isCopy reports, and notes, that the same file has been read under another path.
func (j *job) isCopy() bool {
	if j.digest == "" {
		return false
	}
	id := identity{j.format, path.Base(j.Name), "", j.digest}
	if j.format.ofProcess {
		id.pod = j.places.of(j.file).GetPod()
	}
	first, again := j.seen[id]
	if again {
		j.note("it is a copy of "+first, "")
	} else {
		j.seen[id] = j.Name
	}
	return again
}
