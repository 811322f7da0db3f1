package html

import (
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

func excerptLines(d report.Defect) (spans []Span) {
	for _, line := range phrase.Excerpt(d) {
		spans = append(spans, Span{map[byte]string{'>': "removed"}[line[0]], line})
	}
	return spans
}

func patchLines(diff string) (spans []Span) {
	for line := range strings.Lines(diff) {
		spans = append(spans, Span{map[byte]string{'-': "removed", '+': "added"}[line[0]], strings.TrimSuffix(line, "\n")})
	}
	return spans
}
