package codec

import (
	"bytes"
	"errors"
	"slices"

	"github.com/klauspost/compress/gzip"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

const (
	// A profile must fit gRPC's 4 MiB message, so a larger one than this is gzipped.
	gzipAbove = 3 << 20
	// SparseProfiles is as many as a stream may have and stay unmerged, with merge_steady_only. So few are cheap to send.
	SparseProfiles = 100
)

// Profiles turns one stream's packed profiles back into records, merged if the query allows.
type Profiles struct {
	// Table has the symbols of all the profiles that are added.
	Table *symbols.Table

	req  *churnv1.QueryRequest
	emit func(*churnv1.Record) error
	// held waits until it is known whether the stream is dense.
	held  []packedProfile
	dense bool
	merger
	// entered is the roll-up of the block now being read, and rolledUp says that it has answered.
	entered  *RollUp
	rolledUp bool
}

// NewProfiles starts on a stream.
func (a *Answer) NewProfiles() *Profiles {
	p := &Profiles{req: a.Request, emit: a.Emit}
	p.merger = merger{length: a.Request.GetMergeNano(), steadyOnly: a.Request.GetMergeSteadyOnly(), done: p.sendSum}
	return p
}

type packedProfile struct {
	Entry
	decoded *churnv1.Record
}

func isCPU(r *churnv1.Record) bool { return r.GetProfile().GetKind() == churnv1.Profile_KIND_CPU }

func (p *Profiles) add(e Entry, r *churnv1.Record) error {
	switch {
	case !p.Merges() || !isCPU(r):
		return p.sendAsTaken(packedProfile{e, r})
	case p.rolledUp:
		return nil
	}
	p.held = append(p.held, packedProfile{e, r})
	p.dense = p.dense || len(p.held) > SparseProfiles
	if p.steadyOnly && !p.dense {
		return nil
	}
	return p.release(p.mergeOne)
}

// Merges reports whether the query allows sums.
func (p *Profiles) Merges() bool { return p.length > 0 }

// Enter announces a block by its roll-up, or nil. If the query allows, a roll-up answers for the CPU
// profiles of all its blocks, which come one after another. The result says whether they hold nothing else.
func (p *Profiles) Enter(u *RollUp, window Span) (answered bool, err error) {
	if u != p.entered {
		p.entered, p.rolledUp = u, u != nil && p.allows(u, window)
		if p.rolledUp {
			p.dense = true
			if err = p.release(p.mergeOne); err == nil {
				err = u.addTo(&p.merger, p.Table)
			}
		}
	}
	return p.rolledUp && !u.hasOthers, err
}

func (p *Profiles) allows(u *RollUp, window Span) bool {
	inWindow := window.Union(u.span) == window
	inOnePeriod := p.Merges() && u.span.Start/p.length == u.span.End/p.length
	isDense := p.dense || len(p.held)+u.profiles() > SparseProfiles
	return inWindow && inOnePeriod && (isDense || !p.steadyOnly)
}

// Close sends what is left at the end of the stream.
func (p *Profiles) Close() error {
	if err := p.release(p.sendAsTaken); err != nil {
		return err
	}
	return p.flush()
}

func (p *Profiles) release(to func(packedProfile) error) error {
	held := p.held
	p.held = nil
	for _, packed := range held {
		if err := to(packed); err != nil {
			return err
		}
	}
	return nil
}

func (p *Profiles) sendAsTaken(packed packedProfile) error {
	body, err := p.Table.Parse(packed.Profile, packed.Start)
	if err != nil {
		return err
	}
	return p.send(packed.decoded, body)
}

func (p *Profiles) mergeOne(packed packedProfile) error { return p.merge(p.Table, packed.Entry, 1) }

func (p *Profiles) sendSum(s *sum) error {
	r, err := s.Decode()
	if err != nil {
		return err
	}
	if s.count > 1 {
		r.GetProfile().MergedCount = s.count
	}
	body := s.samples.Finish()
	if slices.Contains(p.req.GetWithoutSignals(), storage.RareStacks) {
		p.Table.Thin(body, storage.MostStacks)
	}
	return p.send(r, body)
}

func (p *Profiles) send(r *churnv1.Record, body *symbols.Body) error {
	data, err := p.Table.Expand(body)
	if err != nil {
		return err
	}
	if len(data) > gzipAbove {
		var b bytes.Buffer
		w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed) // The level is valid.
		if _, err := w.Write(data); err != nil || w.Close() != nil {
			return errors.Join(errors.New("compress a profile"), err)
		}
		data = b.Bytes()
	}
	r.GetProfile().Pprof = data
	return p.emit(r)
}
