package fleet

import (
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

// mergingBytes bounds the symbols that a query keeps. Past it, the sums so far are sent.
const mergingBytes = 96 << 20

// profiles answers from packed profiles. Each segment has symbols of its own,
// so those that may be merged are first moved to tables that outlast it.
type profiles struct {
	answer  *codec.Answer
	merging bool

	packers map[codec.Stream]*symbols.Packer
	bytes   int
	streams map[codec.Stream]*codec.Profiles
	open    []*codec.Profiles
}

func (p *profiles) add(stream codec.Stream, e codec.Entry, window codec.Span, table *symbols.Table) error {
	if !p.merging {
		out := p.answer.NewProfiles()
		out.Table = table
		return p.answer.Entry(e, stream, window, out)
	}
	profile, err := table.Unpack(e.Profile, e.Start)
	if err != nil {
		return err
	}
	if p.packers == nil {
		p.packers, p.streams = map[codec.Stream]*symbols.Packer{}, map[codec.Stream]*codec.Profiles{}
	}
	packer := p.packers[stream.SymbolsOwner()]
	if packer == nil {
		packer = symbols.NewPacker(symbols.NewTable())
		p.packers[stream.SymbolsOwner()] = packer
	}
	out := p.streams[stream]
	if out == nil {
		out = p.answer.NewProfiles()
		out.Table, p.streams[stream], p.open = packer.Table, out, append(p.open, out)
	}
	before := packer.Size()
	e.Profile = packer.Pack(profile, e.Start)
	p.bytes += packer.Size() - before
	if err := p.answer.Entry(e, stream, window, out); err != nil || p.bytes < mergingBytes {
		return err
	}
	return p.close()
}

// close sends what is held, and starts afresh.
func (p *profiles) close() error {
	open := p.open
	*p = profiles{answer: p.answer, merging: p.merging}
	for _, out := range open {
		if err := out.Close(); err != nil {
			return err
		}
	}
	return nil
}
