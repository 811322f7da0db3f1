package storage

import (
	"bytes"
	"errors"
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

// profiles turns one stream's packed profiles back into records, merged if the query allows.
type profiles struct {
	*query
	period  int64
	rollUps []*rollUp
}

type rollUp struct {
	*symbols.RollUp
	record *churnv1.Record
	// stored is the record's encoding without its time and its profile.
	stored []byte
}

func (p *profiles) add(e entry, r *churnv1.Record) error {
	body, err := p.table.Parse(e.profile, e.start)
	if err != nil {
		return explain(p.path, err)
	}
	merge := p.req.GetMergeNano()
	if merge == 0 || r.GetProfile().GetKind() != churnv1.Profile_KIND_CPU {
		return p.send(r, body)
	}
	if period := e.start / merge; period != p.period || len(p.rollUps) > maxRollUps {
		p.period = period
		if err := p.flush(); err != nil {
			return err
		}
	}
	i := slices.IndexFunc(p.rollUps, func(u *rollUp) bool {
		return bytes.Equal(u.stored, e.record) && bytes.Equal(u.Sum().Header(), body.Header())
	})
	if i < 0 {
		p.rollUps = append(p.rollUps, &rollUp{p.table.NewRollUp(body), r, bytes.Clone(e.record)})
		return nil
	}
	u := p.rollUps[i]
	u.Add(body)
	u.record.TimeUnixNano = min(u.record.GetTimeUnixNano(), e.time)
	if u.Size() >= fullRollUpBytes {
		return p.flush()
	}
	return nil
}

func (p *profiles) flush() error {
	list := p.rollUps
	p.rollUps = nil
	for _, u := range list {
		if err := p.send(u.record, u.Sum()); err != nil {
			return err
		}
	}
	return nil
}

func (p *profiles) send(r *churnv1.Record, body *symbols.Body) error {
	data, err := p.table.Expand(body)
	if err != nil {
		return explain(p.path, err)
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
