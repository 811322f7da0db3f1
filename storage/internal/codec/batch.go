package codec

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

const (
	maxNameBytes = 1024
	// maxValueBytes limits a record and a blob.
	maxValueBytes = 128 << 20
)

// CheckBatch refuses a batch that has no place in its sender's sequence.
func CheckBatch(req *churnv1.IngestRequest) error {
	if n := len(req.GetSender()); n == 0 || n > maxNameBytes {
		return fmt.Errorf("%w: a batch's sender must have 1 to %d bytes, and has %d", storage.ErrInvalid, maxNameBytes, n)
	}
	if req.GetSequence() == 0 {
		return fmt.Errorf("%w: a batch's sequence number starts at 1", storage.ErrInvalid)
	}
	return nil
}

// KeepFrom returns the moment from which a batch's retention counts: its latest
// record's time, but today for an import, and never the future.
func KeepFrom(req *churnv1.IngestRequest, now int64) int64 {
	if req.GetImported() || len(req.GetRecords()) == 0 {
		return now
	}
	latest := int64(math.MinInt64)
	for _, r := range req.GetRecords() {
		s := spanOf(r)
		if s.Empty() {
			return now
		}
		latest = max(latest, s.End)
	}
	return min(max(latest, 0), now)
}

// Split returns a record less the profile that is to be packed, that profile if
// there is one, and the period that they tell of. The profile is valid until
// the decoder's next use.
func Split(r *churnv1.Record, decoder *pprofwire.Decoder) (*churnv1.Record, *pprofwire.Profile, Span) {
	when := spanOf(r)
	// A profile that cannot be packed without loss is kept as it came.
	var profile *pprofwire.Profile
	if data := r.GetProfile().GetPprof(); len(data) > 0 {
		if p, err := decoder.Decode(data); err == nil {
			if when.Empty() {
				when = when.with(p.TimeNanos)
			}
			when = when.lasting(p.DurationNanos)
			if !p.Extended {
				profile, r = p, proto.CloneOf(r)
				r.GetProfile().Pprof = nil
			}
		}
	}
	return r, profile, when
}

// CheckName refuses a name that is too long for a key.
func CheckName(what, name string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("%w: %s has %d bytes, and the limit is %d", storage.ErrInvalid, what, len(name), maxNameBytes)
	}
	return nil
}
