package html

import (
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

func excerptLines(d report.Defect) (spans []span) {
	for _, line := range phrase.Excerpt(d) {
		spans = append(spans, span{map[byte]string{'>': "removed"}[line[0]], line})
	}
	return spans
}

func patchLines(diff string) (spans []span) {
	for line := range strings.Lines(diff) {
		spans = append(spans, span{map[byte]string{'-': "removed", '+': "added"}[line[0]], strings.TrimSuffix(line, "\n")})
	}
	return spans
}
