package ship

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/agent/internal/spool"
	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/setting"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// encode returns a batch of one record. A payload is an IngestRequest that has
// only records, so payloads can be joined end to end.
func encode(r *churnv1.Record) (spool.Batch, error) {
	payload, err := proto.Marshal(&churnv1.IngestRequest{Records: []*churnv1.Record{r}})
	at := r.GetTimeUnixNano()
	return spool.Batch{Records: 1, First: at, Last: at, Payload: payload}, err
}

// stage adds a record to the growing batch. The caller holds the lock.
func (s *Shipper) stage(one spool.Batch) {
	n := len(s.staged)
	if n == 0 || int64(len(s.staged[n-1].Payload)+len(one.Payload)) > min(protocol.ChunkBytes, s.options.MaxBytes/4) {
		s.staged = append(s.staged, one)
		return
	}
	b := &s.staged[n-1]
	b.Payload = append(b.Payload, one.Payload...)
	b.Records++
	b.First, b.Last = min(b.First, one.First), max(b.Last, one.Last)
}

// write moves staged batches to the spool until the shipper closes.
func (s *Shipper) write() {
	defer close(s.written)
	var overflowing, diskFailing bool
	for last := false; !last; {
		select {
		case <-s.added:
		case <-s.closing:
		}
		select {
		case <-time.After(linger):
		case <-s.closing:
			last = true
		}
		s.mu.Lock()
		batches := s.staged
		s.staged, s.stagedBytes = nil, 0
		s.mu.Unlock()

		for _, b := range batches {
			err := s.spool.Append(b, false)
			if err != nil {
				s.overflowed(b, err)
			}
			if err != nil && !overflowing {
				s.options.Logger.Warn("Records are being dropped", "error", err)
				// Should the agent die now, the gap's start is on record.
				s.spoolLosses(true)
			}
			overflowing = err != nil
			s.spooled.raise()
		}
		if !overflowing {
			s.spoolLosses(false)
		}
		err := s.spool.DiskError()
		if err != nil && !diskFailing {
			s.options.Logger.Warn("The spool cannot be written; records wait in memory", "error", err)
		}
		diskFailing = err != nil
	}
}

func (s *Shipper) overflowed(b spool.Batch, err error) {
	how, advice := lostToDisk, "Free space on the agent's spool volume, and check that the agent reaches the server."
	if errors.Is(err, spool.ErrFull) {
		how, advice = lostToFullSpool, "Check that the agent reaches the server, or raise "+cmp.Or(s.options.Component, setting.Agent).Name("--spool-size")+"."
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The path in a disk's error changes with every try.
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		err = cause
	}
	s.lose(how, b, err.Error(), advice)
}

// damaged hears from the spool.
func (s *Shipper) damaged(l spool.Loss) {
	reason, advice := l.Reason, ""
	if l.Kept != "" {
		reason, advice = "a spool file is damaged: "+reason, "The file is kept as "+l.Kept+". Check the disk, then delete it."
	}
	s.options.Logger.Error("Spooled records are lost", "reason", reason, "kept", l.Kept)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lose(lostToDamage, l.Batch, reason, advice)
	s.added.raise()
}

// lose adds a batch to the gap for a reason. The caller holds the lock.
func (s *Shipper) lose(how loss, b spool.Batch, reason, advice string) {
	s.counts.lose(how, b.Records)
	s.addLoss(&churnv1.Record{
		Cluster: s.options.Cluster, TimeUnixNano: b.First,
		Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
			Stage: churnv1.Gap_STAGE_SPOOL, EndUnixNano: b.Last, Count: uint64(b.Records),
			Reason: "the agent lost records: " + reason, Advice: advice,
		}},
	})
}

func (s *Shipper) addLoss(r *churnv1.Record) {
	gap := r.GetGap()
	i := slices.IndexFunc(s.losses, func(old *churnv1.Record) bool { return old.GetGap().GetReason() == gap.GetReason() })
	if i < 0 {
		s.losses = append(s.losses, r)
		return
	}
	old := s.losses[i]
	old.TimeUnixNano = min(old.GetTimeUnixNano(), r.GetTimeUnixNano())
	old.GetGap().EndUnixNano = max(old.GetGap().GetEndUnixNano(), gap.GetEndUnixNano())
	old.GetGap().Count += gap.GetCount()
}

// spoolLosses moves the gaps to the spool as far as they fit, and reports whether any did.
func (s *Shipper) spoolLosses(urgent bool) (moved bool) {
	s.mu.Lock()
	losses := s.losses
	s.losses = nil
	s.mu.Unlock()
	for _, r := range losses {
		b, err := encode(r)
		if err != nil {
			continue
		}
		// No count of records, so that a server that refuses gaps cannot breed more.
		b.Records = 0
		if s.spool.Append(b, urgent) == nil {
			moved = true
			s.spooled.raise()
			continue
		}
		s.mu.Lock()
		s.addLoss(r)
		s.mu.Unlock()
	}
	return moved
}
