package mask

import (
	"bytes"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// compressed makes a profile a third of its size while it is held.
func (m *Masker) compressed(pprof []byte) []byte {
	if bytes.HasPrefix(pprof, []byte("\x1f\x8b")) {
		return pprof
	}
	if m.gzip == nil {
		m.gzip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	}
	var buf bytes.Buffer
	m.gzip.Reset(&buf)
	// A buffer takes every write.
	_, _ = m.gzip.Write(pprof)
	_ = m.gzip.Close()
	return bytes.Clone(buf.Bytes())
}

// replaceIn renames a profile's binary, which is also its field manager, and drops
// its text labels and comments, in which a program may have put any name. p may be nil.
func (n *names) replaceIn(p *churnv1.Profile) error {
	if p == nil {
		return nil
	}
	parsed, err := profile.ParseData(p.GetPprof())
	if err != nil {
		return err
	}
	found := len(parsed.Comments) > 0
	parsed.Comments = nil
	for _, m := range parsed.Mapping {
		file := n.replace(name, m.File)
		found, m.File = found || file != m.File, file
	}
	for _, s := range parsed.Sample {
		found, s.Label = found || len(s.Label) > 0, nil
	}
	if !found {
		return nil
	}
	var buf bytes.Buffer
	err = parsed.Write(&buf)
	p.Pprof = buf.Bytes()
	return err
}
