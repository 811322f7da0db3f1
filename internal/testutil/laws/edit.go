package laws

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// edited returns copies of records in which edit has replaced each single value.
func edited(records []*churnv1.Record, edit func(protoreflect.Name, protoreflect.Value) protoreflect.Value) []*churnv1.Record {
	var walk func(protoreflect.Message)
	walk = func(m protoreflect.Message) {
		m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
			switch {
			case f.IsMap():
				v.Map().Range(func(key protoreflect.MapKey, label protoreflect.Value) bool {
					v.Map().Set(key, edit(protoreflect.Name(key.String()), label))
					return true
				})
			case f.IsList() && f.Message() != nil:
				for i := range v.List().Len() {
					walk(v.List().Get(i).Message())
				}
			case f.IsList():
			case f.Message() != nil:
				walk(v.Message())
			default:
				m.Set(f, edit(f.Name(), v))
			}
			return true
		})
	}
	copies := make([]*churnv1.Record, len(records))
	for i, r := range records {
		copies[i] = proto.CloneOf(r)
		walk(copies[i].ProtoReflect())
	}
	return copies
}

func shifted(records []*churnv1.Record, by time.Duration) []*churnv1.Record {
	records = edited(records, func(name protoreflect.Name, v protoreflect.Value) protoreflect.Value {
		switch {
		case strings.HasSuffix(string(name), "_unix_nano"):
			return protoreflect.ValueOfInt64(v.Int() + int64(by))
		case name == "time_unix":
			return protoreflect.ValueOfInt64(v.Int() + int64(by.Seconds()))
		}
		return v
	})
	for _, r := range records {
		for _, s := range r.GetMetrics().GetSeries() {
			if s.GetName() == "process_start_time_seconds" {
				s.Value += by.Seconds()
			}
		}
	}
	return records
}

var (
	serviceAccount = regexp.MustCompile(`(system:serviceaccount:[^:]+)`)
	namespaceField = regexp.MustCompile(`("namespace": ?"[^"]+)`)
)

// install returns the namespaced records again, a little later and with a suffix on every namespace.
func install(records []*churnv1.Record, suffix string, later time.Duration) []*churnv1.Record {
	namespaced := slices.DeleteFunc(slices.Clone(records), func(r *churnv1.Record) bool {
		clusterScoped := r.GetChange() != nil && r.GetChange().GetObject().GetNamespace() == "" ||
			r.GetObject() != nil && r.GetObject().GetRef().GetNamespace() == ""
		return clusterScoped || r.GetCoverage() != nil
	})
	return edited(shifted(namespaced, later), func(name protoreflect.Name, v protoreflect.Value) protoreflect.Value {
		switch name {
		case "namespace", "uid":
			return protoreflect.ValueOfString(v.String() + "-" + suffix)
		case "user":
			return protoreflect.ValueOfString(serviceAccount.ReplaceAllString(v.String(), "$1-"+suffix))
		case "json":
			return protoreflect.ValueOfBytes(namespaceField.ReplaceAll(v.Bytes(), []byte("$1-"+suffix)))
		}
		return v
	})
}

// withGap returns the records as a watch would have made them that broke for a time, and said so.
func withGap(records []*churnv1.Record, start, end int64) []*churnv1.Record {
	kept := slices.DeleteFunc(slices.Clone(records), func(r *churnv1.Record) bool {
		return r.GetChange() != nil && r.GetTimeUnixNano() >= start
	})
	gap := &churnv1.Gap{Stage: churnv1.Gap_STAGE_WATCH, EndUnixNano: end, Reason: "the watch broke"}
	return append(kept, &churnv1.Record{TimeUnixNano: start, Signal: &churnv1.Record_Gap{Gap: gap}})
}

const troubled = "troubled"

func reconciles(result string, count float64) *churnv1.Metrics_Series {
	labels := map[string]string{"controller": troubled, "result": result}
	return &churnv1.Metrics_Series{Name: "controller_runtime_reconcile_total", Labels: labels, Value: count}
}

// withMetrics adds series to each scrape of a process, and makes up scrapes if it has none.
func withMetrics(c Case, target *churnv1.Target, at func(seconds float64) []*churnv1.Metrics_Series) []*churnv1.Record {
	start, end := c.Report.Window.Start.UnixNano(), c.Report.Window.End.UnixNano()
	isScrape := func(r *churnv1.Record) bool {
		own := func(s *churnv1.Metrics_Series) bool { return s.GetName() == "process_cpu_seconds_total" }
		return proto.Equal(r.GetTarget(), target) && slices.ContainsFunc(r.GetMetrics().GetSeries(), own)
	}
	scrape := func(when int64, series []*churnv1.Metrics_Series) *churnv1.Record {
		metrics := &churnv1.Metrics{Series: slices.Concat(series, at(float64(when-start)/1e9))}
		return &churnv1.Record{TimeUnixNano: when, Target: target, Signal: &churnv1.Record_Metrics{Metrics: metrics}}
	}
	records := slices.Clone(c.Records)
	if !slices.ContainsFunc(records, isScrape) {
		return append(records, scrape(start, nil), scrape((start+end)/2, nil), scrape(end, nil))
	}
	for i, r := range records {
		if isScrape(r) {
			records[i] = scrape(r.GetTimeUnixNano(), r.GetMetrics().GetSeries())
		}
	}
	return records
}

// killed ends all activity halfway, and leaves a successor that does nothing but wait for the Lease.
func killed(c Case, target *churnv1.Target) []*churnv1.Record {
	start, end := c.Report.Window.Start.UnixNano(), c.Report.Window.End.UnixNano()
	half := (start + end) / 2
	process := func(when, started int64, cpu float64) *churnv1.Record {
		return &churnv1.Record{TimeUnixNano: when, Target: target, Signal: &churnv1.Record_Metrics{Metrics: &churnv1.Metrics{
			Series: []*churnv1.Metrics_Series{
				{Name: "process_start_time_seconds", Value: float64(started) / 1e9}, {Name: "process_cpu_seconds_total", Value: cpu},
			},
		}}}
	}
	records := slices.DeleteFunc(withMetrics(c, target, func(float64) []*churnv1.Metrics_Series { return nil }), func(r *churnv1.Record) bool {
		return r.GetTimeUnixNano() > half && r.GetObject() == nil && r.GetCoverage() == nil
	})
	before := process(start-1e6, start-int64(time.Hour), 0)
	before.GetMetrics().Series = before.GetMetrics().GetSeries()[:1]
	return append(records, before, process((half+end)/2, half, 0.01), process(end, half, 0.011))
}

// onlyKind returns the records as `kubectl get KIND --watch` would have made them, for the last kind that the report lists as changing.
func onlyKind(records []*churnv1.Record, r *report.Report) []*churnv1.Record {
	kind := "Pod"
	if n := len(r.Churn); n > 0 {
		kind = r.Churn[n-1].Kind
	}
	kept := slices.DeleteFunc(slices.Clone(records), func(r *churnv1.Record) bool {
		return r.GetCoverage() != nil || r.GetChange() != nil && r.GetChange().GetObject().GetKind() != kind
	})
	coverage := &churnv1.Coverage{
		EndUnixNano: r.Window.End.UnixNano(),
		Watched:     []*churnv1.Coverage_Resource{{Kind: kind, Resource: strings.ToLower(kind) + "s"}},
	}
	return append(kept, &churnv1.Record{TimeUnixNano: r.Window.Start.UnixNano(), Signal: &churnv1.Record_Coverage{Coverage: coverage}})
}
