package files

import (
	"encoding/csv"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/churnctl/churnctl/internal/extract/audit"
	"github.com/churnctl/churnctl/internal/files/internal/document"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var auditFormat = &format{line: func(l plaintext.Line) bool { return audit.Recognizes(start(l)) }, read: readAudit, nests: true}

// A title or a spreadsheet's sep= line may come before the header.
var auditTableFormat = &format{line: func(l plaintext.Line) bool { return l.Number <= 10 && audit.IsHeader(start(l)) }, read: readAuditTable}

var (
	errNoEvent = errors.New("it is not an event of Kubernetes' audit log")
	errBadRow  = errors.New("it is cut short or not CSV")
)

func readAuditTable(j *job) error {
	var lost losses
	defer lost.noteOn(j.file, "audit event")
	for e, err := range audit.CSV(j.in) {
		if damage, ok := errors.AsType[*csv.ParseError](err); ok {
			lost.add(damage.StartLine, errBadRow)
			continue
		}
		if err != nil {
			return err
		}
		if e.Time.IsZero() {
			j.note("its times are missing, or their order of day and month is unknown", "Export it as JSON with az monitor log-analytics query.")
		}
		if err := j.emitRequest(e); err != nil {
			return err
		}
	}
	return nil
}

func readAudit(j *job) error {
	var lost losses
	defer lost.noteOn(j.file, "audit event")
	for doc, err := range document.All(j.in) {
		if err != nil {
			return err
		}
		// In a file of nothing else, a line may be cut before it shows what it is.
		if !audit.Recognizes(doc.JSON) && (doc.Err == nil || len(j.formats) > 1) {
			continue
		}
		events := audit.Events(doc.JSON)
		if doc.Err != nil {
			lost.add(doc.Line, doc.Err)
			events = events[:max(0, len(events)-1)]
		} else if len(events) == 0 {
			lost.add(doc.Line, errNoEvent)
		}
		for _, e := range events {
			if err := j.emitRequest(e); err != nil {
				return err
			}
		}
	}
	if !j.used && lost.n == 0 {
		j.note("none of its audit events completes a request", "Record the stage ResponseComplete.")
	}
	return nil
}

// emitRequest passes on each request once, though exports overlap.
func (j *job) emitRequest(e audit.Event) error {
	if !e.Final {
		return nil
	}
	id := xxhash.Sum64String(e.ID)
	if j.used = true; j.requests[id] && e.ID != "" {
		return nil
	}
	j.requests[id] = true
	e.Audit.User, e.Audit.UserAgent = j.redactor.Text(e.Audit.User), j.redactor.Text(e.Audit.UserAgent)
	e.Audit.Message, e.Audit.Selector = j.redactor.Text(e.Audit.Message), j.redactor.Text(e.Audit.Selector)
	return j.emit(&churnv1.Record{TimeUnixNano: unixNano(e.Time), Signal: &churnv1.Record_Audit{Audit: e.Audit}})
}
