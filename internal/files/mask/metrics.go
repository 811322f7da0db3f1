package mask

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var (
	metricName = regexp.MustCompile(`^[A-Za-z_:][\w:]*$`)

	// fixedLabels are those whose values Kubernetes' libraries choose, each with the values that it can have.
	fixedLabels = map[string]*regexp.Regexp{
		"code":      regexp.MustCompile(`^(?:\d{1,3}|<error>)$`),
		"method":    httpVerb,
		"verb":      httpVerb,
		"result":    outcome,
		"status":    outcome,
		"outcome":   outcome,
		"version":   regexp.MustCompile(`^(?:go1[\d.]*(?:rc\d)?|v\d+(?:(?:alpha|beta)\d+)?)$`),
		"operation": regexp.MustCompile(`^(?:CREATE|UPDATE|DELETE|CONNECT)$`),
		"type":      regexp.MustCompile(`^(?:admit|validate|validating|mutating)$`),
		"scope":     regexp.MustCompile(`^(?:cluster|namespace|resource)$`),
		"webhook":   regexp.MustCompile(`^/convert$`),
		"dry_run":   regexp.MustCompile(`^All$`),
	}
	outcome = regexp.MustCompile(`^(?:success|error|requeue|requeue_after|allowed|denied|no-opinion)$`)
	// failure starts the outcome of a failed reconcile, in an operator that counts them itself.
	failure  = regexp.MustCompile(`^(?i:err|fail)`)
	httpVerb = regexp.MustCompile(`^(?i:get|list|watch|post|create|put|update|patch|apply|delete|deletecollection|connect)$`)

	typeLabels  = setOf("group resource subresource kind")
	otherLabels = setOf("controller name namespace pod container host rejected priority success flow_schema user")
)

// controllerOf returns the controller or the queue that a series is about, or "".
func controllerOf(s *churnv1.Metrics_Series) string {
	if strings.Contains(s.GetName(), "workqueue_") && s.GetLabels()["name"] != "" {
		return s.GetLabels()["name"]
	}
	return s.GetLabels()["controller"]
}

func (w *rewriter) metricName(s string) string {
	if metricName.MatchString(s) {
		return s
	}
	return w.standIns.value(s)
}

func (w *rewriter) labels(s *churnv1.Metrics_Series) map[string]string {
	out := make(map[string]string, len(s.GetLabels()))
	for _, label := range slices.Sorted(maps.Keys(s.GetLabels())) {
		value, values := s.GetLabels()[label], fixedLabels[label]
		switch {
		case values != nil && values.MatchString(value):
		case values == outcome && failure.MatchString(value):
			value = "failed-" + w.standIns.word(value)
		case label == "controller", label == "name" && value == controllerOf(s):
			value = w.controller(value)
		case label == "user":
			value = w.user(value)
		case typeLabels[label]:
			value = w.typeName(value)
		default:
			value = w.name(value)
		}
		if values == nil && !typeLabels[label] && !otherLabels[label] {
			label = w.standIns.word(label)
		}
		out[label] = value
	}
	return out
}
