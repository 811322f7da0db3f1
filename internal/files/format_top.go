package files

import (
	"bytes"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	"github.com/churnctl/churnctl/internal/files/internal/pproftop"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var topFormat = &format{line: func(l plaintext.Line) bool { return pproftop.Recognizes(l.Text) }, read: readTop, ofProcess: true}

func readTop(j *job) error {
	profiles, err := pproftop.Parse(j.in)
	if err != nil {
		return err
	}
	for _, p := range profiles {
		var buf bytes.Buffer
		if err := p.WriteUncompressed(&buf); err != nil {
			return err
		}
		j.keepProfile(churnv1.Profile_KIND_CPU, j.timeOr(0), buf.Bytes())
		j.note("pprof's summary has no stacks, so the order of its call path is inferred", sendProfile)
	}
	return nil
}
