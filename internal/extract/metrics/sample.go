package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// nameOf returns the metric name that a line starts with.
func nameOf(line string) string {
	if end := strings.IndexAny(line, "{ \t"); end >= 0 {
		line = line[:end]
	}
	if !model.LegacyValidation.IsValidMetricName(line) {
		return ""
	}
	return line
}

// parseSample reads one line. Without its family's TYPE line, every sample is untyped and keeps its full name.
func parseSample(line string) (*churnv1.Metrics_Series, bool) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(line + "\n"))
	family := families[nameOf(line)]
	if err != nil || len(family.GetMetric()) != 1 {
		return nil, false
	}
	m := family.GetMetric()[0]
	s := &churnv1.Metrics_Series{Name: family.GetName(), Value: m.GetUntyped().GetValue()}
	if m.TimestampMs != nil {
		at := time.UnixMilli(m.GetTimestampMs())
		// OpenMetrics counts seconds, which would be misread as a day in 1970.
		if at.Year() <= 1970 && m.GetTimestampMs() != 0 || !time.Unix(0, at.UnixNano()).Equal(at) {
			return nil, false
		}
		s.TimeUnixNano = at.UnixNano()
	}
	for _, label := range m.GetLabel() {
		if s.Labels == nil {
			s.Labels = map[string]string{}
		}
		s.Labels[label.GetName()] = label.GetValue()
	}
	return s, true
}
