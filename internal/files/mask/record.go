package mask

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// rule masks a string field.
type rule func(*rewriter, string) string

func keep(_ *rewriter, s string) string { return s }
func drop(*rewriter, string) string     { return "" }

// done marks a field that its message's own code has masked, because that takes more than the string.
var done rule = keep

// rules is the allow-list for the records' fields, by message and field. A string that is not
// here becomes a stand-in, and bytes or a map that are not here are left out.
var rules = map[string]rule{
	// A kubeconfig's name for a cluster often holds an account's number, and a node's name its address.
	"Record.cluster": drop,
	"Target.node":    drop,

	"Target.namespace": (*rewriter).name,
	"Target.pod":       (*rewriter).name,
	"Target.container": (*rewriter).name,
	"Target.workload":  (*rewriter).workload,
	"Target.image":     (*rewriter).image,

	"ObjectRef.group":     (*rewriter).typeName,
	"ObjectRef.version":   (*rewriter).typeName,
	"ObjectRef.kind":      (*rewriter).typeName,
	"ObjectRef.resource":  (*rewriter).typeName,
	"ObjectRef.namespace": (*rewriter).name,
	"ObjectRef.name":      (*rewriter).name,
	"ObjectRef.uid":       (*rewriter).uid,
	"Object.json":         done,

	"Change.resource_version":     (*rewriter).resourceVersion,
	"Manager.name":                (*rewriter).manager,
	"Manager.subresource":         (*rewriter).typeName,
	"FieldChange.managers_before": (*rewriter).manager,
	"FieldChange.managers_after":  (*rewriter).manager,
	"FieldChange.path":            done,
	"Value.text":                  done,

	"AuditEvent.user":             (*rewriter).user,
	"AuditEvent.user_agent":       (*rewriter).userAgent,
	"AuditEvent.pod":              (*rewriter).name,
	"AuditEvent.verb":             oneOf(verbs),
	"AuditEvent.subresource":      (*rewriter).typeName,
	"AuditEvent.resource_version": (*rewriter).resourceVersion,
	"AuditEvent.message":          (*rewriter).errorText,
	"AuditEvent.mutated_by":       (*rewriter).name,

	"LogLine.controller":  (*rewriter).controller,
	"LogLine.object_kind": (*rewriter).typeName,
	"LogLine.namespace":   (*rewriter).name,
	"LogLine.name":        (*rewriter).name,
	"LogLine.user":        (*rewriter).user,
	"LogLine.error":       (*rewriter).errorText,
	"LogLine.message":     done,

	"Profile.pprof":  done,
	"Frame.function": keep,
	"Frame.file":     keep,
	"Series.name":    (*rewriter).metricName,
	"Series.labels":  done,

	"Coverage.namespaces": (*rewriter).name,
	"Resource.group":      (*rewriter).typeName,
	"Resource.resource":   (*rewriter).typeName,
	"Resource.kind":       (*rewriter).typeName,
	"Resource.reason":     oneOf(watchReasons),

	"Gap.group":     (*rewriter).typeName,
	"Gap.resource":  (*rewriter).typeName,
	"Gap.namespace": (*rewriter).name,
	"Gap.reason":    done,
	"Scrape.source": (*rewriter).scrapeNote,
	"Scrape.error":  (*rewriter).scrapeNote,
	// Advice is for whoever can reach the cluster, and names its parts.
	"Gap.advice":    drop,
	"Scrape.advice": drop,
}

func oneOf(values set) rule {
	return func(w *rewriter, s string) string {
		if values[s] {
			return s
		}
		return w.standIns.value(s)
	}
}

func ruleName(field protoreflect.FieldDescriptor) string {
	return string(field.ContainingMessage().Name()) + "." + string(field.Name())
}

// record masks a record in place. It fails on a profile or an object that cannot be decoded.
func (w *rewriter) record(r *churnv1.Record) (err error) {
	switch s := r.GetSignal().(type) {
	case *churnv1.Record_Object:
		s.Object.Json, err = w.object(s.Object, r.GetTimeUnixNano())
	case *churnv1.Record_Profile:
		if pprof := s.Profile.GetPprof(); pprof != nil {
			s.Profile.Pprof, err = w.profile(pprof)
		}
	case *churnv1.Record_Change:
		w.fieldChanges(s.Change, r.GetTimeUnixNano())
	case *churnv1.Record_Gap:
		s.Gap.Reason = w.gapReason(s.Gap)
	case *churnv1.Record_Metrics:
		for _, series := range s.Metrics.GetSeries() {
			series.Labels = w.labels(series)
		}
	case *churnv1.Record_Logs:
		for _, line := range s.Logs.GetLines() {
			line.Message = w.logMessage(line)
		}
	}
	w.fieldsOf(r.ProtoReflect())
	return err
}

// fieldsOf applies the rules to a message and to all that it holds.
func (w *rewriter) fieldsOf(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch {
		case !m.Has(field):
		case field.IsMap(), field.Kind() == protoreflect.BytesKind:
			if rules[ruleName(field)] == nil {
				m.Clear(field)
			}
		case field.IsList():
			list := m.Mutable(field).List()
			for j := range list.Len() {
				list.Set(j, w.fieldValue(field, list.Get(j)))
			}
		default:
			m.Set(field, w.fieldValue(field, m.Get(field)))
		}
	}
}

func (w *rewriter) fieldValue(field protoreflect.FieldDescriptor, v protoreflect.Value) protoreflect.Value {
	if field.Message() != nil {
		w.fieldsOf(v.Message())
	}
	if field.Kind() != protoreflect.StringKind {
		return v
	}
	if mask := rules[ruleName(field)]; mask != nil {
		return protoreflect.ValueOfString(mask(w, v.String()))
	}
	return protoreflect.ValueOfString(w.standIns.value(v.String()))
}

// logMessage takes the message of a line that reports a failure for a part of its error.
func (w *rewriter) logMessage(line *churnv1.LogLine) string {
	if kind := line.GetKind(); kind == churnv1.LogLine_KIND_ERROR || kind == churnv1.LogLine_KIND_CONFLICT {
		return w.errorText(line.GetMessage())
	}
	return w.message(line.GetMessage())
}

func (w *rewriter) scrapeNote(s string) string {
	if w.reveal.errors {
		return w.withoutNames(s)
	}
	return w.structured(s, scrapeNotes, w.standIns.number)
}

// gapReasons stand for a gap's own, which may quote an error or name a file.
var gapReasons = map[churnv1.Gap_Stage]string{
	churnv1.Gap_STAGE_SCRAPE: "some of the pods' signals or context could not be collected",
	churnv1.Gap_STAGE_WATCH:  "some changes were not watched",
	churnv1.Gap_STAGE_SPOOL:  "some records were lost in the agent",
	churnv1.Gap_STAGE_STORE:  "some records were dropped or withheld by the server",
	churnv1.Gap_STAGE_READ:   "some input was skipped, read only in part, or read with a guess at its pod or time",
}

func (w *rewriter) gapReason(g *churnv1.Gap) string {
	if w.reveal.errors {
		return w.withoutNames(g.GetReason())
	}
	if reason, ok := gapReasons[g.GetStage()]; ok {
		return reason
	}
	return "some data is missing"
}
