package files

import (
	"bufio"
	"crypto/sha256"
	"io"
	"regexp"

	"github.com/churnctl/churnctl/internal/extract/tracedigest"
	"github.com/churnctl/churnctl/internal/files/internal/walk"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var traceFormat = &format{head: regexp.MustCompile(`^go 1\.\d+ trace\x00`).Match, read: readTrace, ofProcess: true}

func readTrace(j *job) error {
	digest := sha256.New()
	trace, err := tracedigest.Digest(bufio.NewReader(io.TeeReader(j.in, digest)))
	if walk.Fatal(err) {
		return err
	}
	if err != nil {
		j.note("the execution trace is cut, damaged or from a newer Go ("+err.Error()+")", "Collect it again, and let the request finish.")
	}
	if trace != nil {
		j.digest = string(digest.Sum(nil))
		j.keep(&churnv1.Record{TimeUnixNano: j.timeOr(trace.GetStartUnixNano()), Signal: &churnv1.Record_Trace{Trace: trace}})
	}
	return nil
}
