package clock

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestOffsetsFollowTheClockAndNotTheNetwork(t *testing.T) {
	for name, c := range map[string]struct{ readings, want []float64 }{
		"in step":           {[]float64{-0.01, 2, -4}, []float64{0, 0, 0}},
		"behind":            {[]float64{-720, -720.3, -719.9}, []float64{-720, -720, -720}},
		"ahead":             {[]float64{20, 19.9}, []float64{20, 20}},
		"a little behind":   {[]float64{-20, -20.1, -20, -20.2}, []float64{0, 0, -20, -20}},
		"a slow network":    {[]float64{-20, -9, -40, -20, -20, 0, -20}, []float64{0, 0, 0, 0, 0, 0, 0}},
		"set right by NTP":  {[]float64{720, -0.01, -720, 0.01}, []float64{720, 0, -720, 0}},
		"behind, then slow": {[]float64{-720, -750, -720}, []float64{-720, -720, -720}},
	} {
		offsets, now := New(slog.New(slog.DiscardHandler), func(*churnv1.Agent) time.Duration { return 0 }), time.Now()
		var got []float64
		for _, reading := range c.readings {
			sent := now.Add(time.Duration(reading * float64(time.Second))).UnixNano()
			got = append(got, offsets.Measure(&churnv1.Agent{Name: "a"}, sent, now).Seconds())
			if other := offsets.Measure(&churnv1.Agent{Name: "b"}, now.UnixNano(), now); other != 0 {
				t.Errorf("%s: another agent has the offset %s", name, other)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: offsets %v, want %v", name, got, c.want)
		}
	}
}

// eachTime visits every field of Unix nanoseconds, and makes the messages that lead to one.
func eachTime(m protoreflect.Message, visit func(protoreflect.Message, protoreflect.FieldDescriptor)) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch f := fields.Get(i); {
		case strings.HasSuffix(string(f.Name()), "unix_nano"):
			visit(m, f)
		case f.Message() == nil || f.IsMap() || f.ContainingOneof() != nil && !m.Has(f):
		case f.IsList():
			if list := m.Mutable(f).List(); list.Len() == 0 {
				list.AppendMutable()
			}
			eachTime(m.Get(f).List().Get(0).Message(), visit)
		default:
			eachTime(m.Mutable(f).Message(), visit)
		}
	}
}

func TestEveryTimeOfEverySignalIsCorrected(t *testing.T) {
	signals := (&churnv1.Record{}).ProtoReflect().Descriptor().Oneofs().ByName("signal").Fields()
	for i := range signals.Len() {
		r := &churnv1.Record{}
		r.ProtoReflect().Mutable(signals.Get(i))
		eachTime(r.ProtoReflect(), func(m protoreflect.Message, f protoreflect.FieldDescriptor) {
			m.Set(f, protoreflect.ValueOfInt64(1000))
		})
		Correct([]*churnv1.Record{r}, 300)
		eachTime(r.ProtoReflect(), func(m protoreflect.Message, f protoreflect.FieldDescriptor) {
			if got := m.Get(f).Int(); got != 700 {
				t.Errorf("%s is %d, want 700", f.FullName(), got)
			}
		})
	}
}

func TestAProfileIsCorrectedInside(t *testing.T) {
	sampled := &churnv1.Profile{Source: churnv1.Profile_SOURCE_PERF, Pprof: pproftest.Bytes(&profile.Profile{
		SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, TimeNanos: 1000,
		Sample: []*profile.Sample{{Value: []int64{5}, NumLabel: map[string][]int64{"time": {1100}, "thread": {900}}}},
	})}
	r := &churnv1.Record{Signal: &churnv1.Record_Profile{Profile: sampled}}
	Correct([]*churnv1.Record{r}, 300)
	p, err := profile.ParseData(sampled.GetPprof())
	if err != nil {
		t.Fatal(err)
	}
	labels := p.Sample[0].NumLabel
	if r.GetTimeUnixNano() != 0 || p.TimeNanos != 700 || labels["time"][0] != 800 || labels["thread"][0] != 900 {
		t.Errorf("the record is at %d and the profile at %d, with %v", r.GetTimeUnixNano(), p.TimeNanos, labels)
	}
}
