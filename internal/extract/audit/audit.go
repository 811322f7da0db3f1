// Package audit reads the API server's audit events, plain or as EKS, AKS and
// GKE wrap them.
package audit

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/churnctl/churnctl/internal/extract/timestamp"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// maxWrapping is how deep an event may lie in lists and envelopes.
const maxWrapping = 6

// maxMessage is how many bytes of a refusal are kept. Its reason comes first.
const maxMessage = 480

// Event is one stage of one request.
type Event struct {
	ID string
	// Final is set on the stage that has the request's outcome.
	Final bool
	// Time is when the request was received. It may be zero.
	Time  time.Time
	Audit *churnv1.AuditEvent
}

// Recognizes reports whether a line of JSON or YAML belongs to an audit event.
func Recognizes(line string) bool {
	for _, mark := range []string{`"auditID"`, `\"auditID\"`, `"AuditId"`, `"protoPayload"`, `"apiVersion": "audit.k8s.io/`} {
		if strings.Contains(line, mark) {
			return true
		}
	}
	return strings.HasPrefix(line, "protoPayload:") || strings.HasPrefix(line, "auditID:")
}

// Events returns the events in one JSON document.
func Events(doc string) []Event {
	if strings.HasPrefix(doc, `{""`) { // A cell of a CSV export.
		doc = strings.ReplaceAll(doc, `""`, `"`)
	}
	return unwrap(nil, gjson.Parse(doc), time.Time{}, 0)
}

// unwrap looks for events in v. logged is the envelope's time, which stands in
// for an event's own when the cloud has truncated it.
func unwrap(found []Event, v gjson.Result, logged time.Time, depth int) []Event {
	if v.Type == gjson.String {
		start := strings.IndexByte(v.Str, '{')
		if start < 0 {
			return found
		}
		v = gjson.Parse(v.Str[start:])
	}
	if depth > maxWrapping || v.Type != gjson.JSON {
		return found
	}
	if v.IsObject() {
		if e := plain(v); e.ID != "" && e.Audit.GetVerb() != "" {
			if e.Time.IsZero() {
				e.Time = logged
			}
			return append(found, e)
		}
		if payload := v.Get("protoPayload"); payload.IsObject() {
			if e, ok := gke(v, payload); ok {
				found = append(found, e)
			}
			return found
		}
		if events, ok := table(v); ok {
			return append(found, events...)
		}
		for _, key := range []string{"timestamp", `\@timestamp`, "time", "TimeGenerated"} {
			if at := timeOf(v.Get(key)); !at.IsZero() {
				logged = at
			}
		}
	}
	v.ForEach(func(_, member gjson.Result) bool {
		if Recognizes(member.Raw) {
			found = unwrap(found, member, logged, depth+1)
		}
		return true
	})
	return found
}

// plain reads audit.k8s.io/v1, and Azure's table with the same fields capitalised.
func plain(v gjson.Result) Event {
	a := &churnv1.AuditEvent{}
	e := Event{Audit: a, Final: true}
	var end time.Time
	v.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "auditID", "AuditId":
			e.ID = value.Str
		case "stage", "Stage":
			e.Final = value.Str != "RequestReceived" && value.Str != "ResponseStarted"
		case "verb", "Verb":
			a.Verb = own(value.Str)
		case "userAgent", "UserAgent":
			a.UserAgent = own(value.Str)
		case "sourceIPs", "SourceIps":
			a.Address = own(nested(value).Get("0").Str)
		case "user", "User":
			user := nested(value)
			a.User = own(user.Get("username").Str)
			a.Pod = own(user.Get(`extra.authentication\.kubernetes\.io/pod-name.0`).Str)
		case "objectRef", "ObjectRef":
			objectRef(nested(value), a)
		case "responseStatus", "ResponseStatus":
			status := nested(value)
			a.Code = int32(status.Get("code").Int())
			a.Message = refusal(a.Code, status.Get("message").Str)
		case "requestURI", "RequestUri":
			_, query, _ := strings.Cut(value.Str, "?")
			parameters, _ := url.ParseQuery(query)
			a.DryRun, a.Continued = parameters.Has("dryRun"), parameters.Get("continue") != ""
			a.Selector = own(strings.Trim(parameters.Get("labelSelector")+","+parameters.Get("fieldSelector"), ","))
		case "annotations", "Annotations":
			a.MutatedBy = mutators(nested(value))
		case "requestReceivedTimestamp", "RequestReceivedTime":
			e.Time = timeOf(value)
		case "stageTimestamp", "StageReceivedTime":
			end = timeOf(value)
		}
		return true
	})
	if !e.Time.IsZero() && end.After(e.Time) {
		a.DurationNano = int64(end.Sub(e.Time))
	}
	return e
}

// refusal keeps the start of the reply's message, if the request failed.
func refusal(code int32, message string) string {
	if code < http.StatusBadRequest {
		return ""
	}
	return own(message[:min(len(message), maxMessage)])
}

// mutators reads the annotation that the API server adds for each call of a mutating webhook.
func mutators(annotations gjson.Result) (configurations []string) {
	annotations.ForEach(func(key, value gjson.Result) bool {
		if !strings.HasPrefix(key.Str, "mutation.webhook.admission.k8s.io/") {
			return true
		}
		call := nested(value)
		if name := own(call.Get("configuration").Str); call.Get("mutated").Bool() && !slices.Contains(configurations, name) {
			configurations = append(configurations, name)
		}
		return true
	})
	return configurations
}

func objectRef(v gjson.Result, a *churnv1.AuditEvent) {
	if !v.IsObject() {
		return
	}
	ref := &churnv1.ObjectRef{}
	into := map[string]*string{
		"apiGroup": &ref.Group, "apiVersion": &ref.Version, "resource": &ref.Resource, "namespace": &ref.Namespace,
		"name": &ref.Name, "uid": &ref.Uid, "subresource": &a.Subresource, "resourceVersion": &a.ResourceVersion,
	}
	v.ForEach(func(key, value gjson.Result) bool {
		if field := into[key.Str]; field != nil {
			*field = own(value.Str)
		}
		return true
	})
	a.Object = ref
}

// nested opens JSON that was exported as a string.
func nested(v gjson.Result) gjson.Result {
	if v.Type == gjson.String {
		return gjson.Parse(v.Str)
	}
	return v
}

func timeOf(v gjson.Result) time.Time {
	at, _ := timestamp.Parse(v.String())
	return at
}

// own copies s out of its document, as the valid UTF-8 that protobuf requires.
func own(s string) string {
	return strings.Clone(strings.ToValidUTF8(s, "\uFFFD"))
}
