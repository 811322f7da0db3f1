package mask

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// profiles is the memory that one profile after another is handled in.
type profiles struct {
	gzip    *gzip.Writer
	decoder pprofwire.Decoder
}

// compress makes a profile a third of its size while it is held.
func (p *profiles) compress(pprof []byte) []byte {
	if bytes.HasPrefix(pprof, []byte("\x1f\x8b")) {
		return pprof
	}
	if p.gzip == nil {
		p.gzip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	}
	var buf bytes.Buffer
	p.gzip.Reset(&buf)
	// A buffer takes every write.
	_, _ = p.gzip.Write(pprof)
	_ = p.gzip.Close()
	return bytes.Clone(buf.Bytes())
}

func binaryOf(p *pprofwire.Profile) string {
	if len(p.Mappings) == 0 {
		return ""
	}
	return programOf(string(p.Strings[p.Mappings[0].File]))
}

// decoded is profile for one that is in a table of stacks, which holds only what that keeps. It accepts nil.
func (w *rewriter) decoded(p *stacks.Profile) *stacks.Profile {
	if p == nil {
		return nil
	}
	binary := w.manager(programOf(p.File))
	return &stacks.Profile{
		Start: p.Start, Duration: p.Duration, File: binary, Binary: binary, Samples: p.Samples, InUse: p.InUse, Timed: p.Timed,
	}
}

// profileWords are the types and units of samples, and the label with which the sampler times them.
var profileWords = setOf(`samples cpu goroutine goroutines alloc_objects alloc_space inuse_objects inuse_space space
	count nanoseconds bytes time`)

// profile keeps a profile's stacks, values and times, and the name of its program.
// Labels and comments go, since a program may put anything there.
func (w *rewriter) profile(pprof []byte) ([]byte, error) {
	p, err := w.profiles.decoder.Decode(pprof)
	if err != nil {
		return nil, err
	}
	binary := w.manager(binaryOf(p))
	for i := range p.Samples {
		p.Samples[i].Labels = slices.DeleteFunc(p.Samples[i].Labels, func(l pprofwire.Label) bool {
			return l.Str != 0 || !p.Is(l.Key, "time")
		})
	}
	p.Comments, p.DropFrames, p.KeepFrames, p.DocURL = nil, 0, 0, 0

	isSymbol := make([]bool, len(p.Strings))
	for _, f := range p.Functions {
		isSymbol[f.Name], isSymbol[f.SystemName], isSymbol[f.File] = true, true, true
	}
	for i, s := range p.Strings {
		if !isSymbol[i] && !profileWords[string(s)] {
			p.Strings[i] = nil
		}
	}
	for i := range p.Mappings {
		p.Mappings[i].File, p.Mappings[i].BuildID = 0, 0
	}
	if binary != "" {
		p.Mappings[0].File, p.Strings = pprofwire.String(len(p.Strings)), append(p.Strings, []byte(binary))
	}
	return p.Append(nil), nil
}
