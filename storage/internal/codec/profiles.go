package codec

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/klauspost/compress/gzip"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

// A profile must fit gRPC's 4 MiB message. A large one is gzipped, and a
// roll-up is cut at a size that gzip brings well below that.
const (
	gzipAbove       = 3 << 20
	fullRollUpBytes = 12 << 20
	// maxRollUps bounds the sums that are open at once. They differ in source, image or mappings.
	maxRollUps = 8
)

// These apply to a query with merge_steady_only.
const (
	// SparseProfiles is as many as a stream may have and stay unmerged. So few are cheap to send.
	SparseProfiles = 100
	// CPU use is steady while it is within a share of the roll-up's mean, or within sampling noise of it.
	steadyShare = 0.5
	noiseCores  = 0.05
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

	period  int64
	rollUps []*rollUp
}

// NewProfiles starts on a stream.
func (a *Answer) NewProfiles() *Profiles { return &Profiles{req: a.req, emit: a.emit} }

type packedProfile struct {
	Entry
	decoded *churnv1.Record
}

type rollUp struct {
	*symbols.RollUp
	record *churnv1.Record
	// stored is the record's encoding without its time and its profile.
	stored []byte
	count  uint32
}

func (p *Profiles) add(e Entry, r *churnv1.Record) error {
	if p.req.GetMergeNano() == 0 || r.GetProfile().GetKind() != churnv1.Profile_KIND_CPU {
		return p.sendAsTaken(packedProfile{e, r})
	}
	p.held = append(p.held, packedProfile{e, r})
	p.dense = p.dense || len(p.held) > SparseProfiles
	if p.req.GetMergeSteadyOnly() && !p.dense {
		return nil
	}
	return p.release(p.merge)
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

func (p *Profiles) merge(e packedProfile) error {
	body, err := p.Table.Parse(e.Profile, e.Start)
	if err != nil {
		return err
	}
	if period := e.Start / p.req.GetMergeNano(); period != p.period || len(p.rollUps) > maxRollUps {
		p.period = period
		if err := p.flush(); err != nil {
			return err
		}
	}
	i := slices.IndexFunc(p.rollUps, func(u *rollUp) bool {
		return bytes.Equal(u.stored, e.Record) && bytes.Equal(u.Sum().Header(), body.Header())
	})
	if i >= 0 && p.req.GetMergeSteadyOnly() && !steady(p.rollUps[i].Cores(), body.Cores()) {
		if err := p.flush(); err != nil {
			return err
		}
		i = -1
	}
	if i < 0 {
		p.rollUps = append(p.rollUps, &rollUp{p.Table.NewRollUp(body), e.decoded, bytes.Clone(e.Record), 1})
		return nil
	}
	u := p.rollUps[i]
	u.Add(body)
	u.count++
	u.record.GetProfile().MergedCount = u.count
	u.record.TimeUnixNano = min(u.record.GetTimeUnixNano(), e.time)
	if u.Size() >= fullRollUpBytes {
		return p.flush()
	}
	return nil
}

func steady(meanCores, cores float64) bool {
	return math.Abs(cores-meanCores) <= max(steadyShare*meanCores, noiseCores)
}

func (p *Profiles) flush() error {
	list := p.rollUps
	p.rollUps = nil
	for _, u := range list {
		if err := p.send(u.record, u.Sum()); err != nil {
			return err
		}
	}
	return nil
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
