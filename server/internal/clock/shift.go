package clock

import (
	"time"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Correct takes an offset off every time in the records that comes from the
// agent's node. Times inside objects and managedFields are not the node's, and stay.
func Correct(records []*churnv1.Record, offset time.Duration) {
	if offset == 0 {
		return
	}
	c := corrector{offset: offset}
	for _, r := range records {
		c.record(r)
	}
}

type corrector struct {
	offset  time.Duration
	decoder pprofwire.Decoder
}

// move leaves zero, which stands for no time.
func (c *corrector) move(unixNano *int64) {
	if *unixNano != 0 {
		*unixNano -= int64(c.offset)
	}
}

func (c *corrector) record(r *churnv1.Record) {
	c.move(&r.TimeUnixNano)
	switch s := r.GetSignal().(type) {
	case *churnv1.Record_Profile:
		c.profile(s.Profile)
	case *churnv1.Record_Trace:
		c.move(&s.Trace.StartUnixNano)
	case *churnv1.Record_Metrics:
		for _, series := range s.Metrics.GetSeries() {
			c.move(&series.TimeUnixNano)
			if series.GetName() == "process_start_time_seconds" {
				series.Value -= c.offset.Seconds()
			}
		}
	case *churnv1.Record_Logs:
		for _, line := range s.Logs.GetLines() {
			c.move(&line.TimeUnixNano)
		}
	case *churnv1.Record_Status:
		for _, scrape := range s.Status.GetScrapes() {
			c.move(&scrape.TimeUnixNano)
		}
	case *churnv1.Record_Coverage:
		c.move(&s.Coverage.EndUnixNano)
	case *churnv1.Record_Gap:
		c.move(&s.Gap.EndUnixNano)
	case *churnv1.Record_Summary:
		c.move(&s.Summary.EndUnixNano)
	case *churnv1.Record_Stretch:
		c.move(&s.Stretch.EndUnixNano)
	}
}

// profile leaves alone one that would not survive being rewritten. Its record's time still places it.
func (c *corrector) profile(in *churnv1.Profile) {
	p, err := c.decoder.Decode(in.GetPprof())
	if err != nil || p.Extended {
		return
	}
	c.move(&p.TimeNanos)
	for _, sample := range p.Samples {
		for i, label := range sample.Labels {
			if in.GetSource() == churnv1.Profile_SOURCE_PERF && p.Is(label.Key, "time") {
				c.move(&sample.Labels[i].Num)
			}
		}
	}
	in.Pprof = p.Append(nil)
}
