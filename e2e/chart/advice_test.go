//go:build linux

package chart

import (
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/setting"
)

func TestTheValuesThatAdviceNamesSetTheirFlags(t *testing.T) {
	for component, values := range setting.Values {
		for flag, value := range values {
			want := flag
			switch {
			case strings.Contains(value, "="):
			case strings.HasSuffix(value, "Size"):
				value, want = value+"=77Mi", flag+"=77Mi"
			case strings.HasSuffix(value, "Groups"):
				value, want = value+"={some.example}", flag+"=some.example"
			default:
				value += "=some"
			}
			out, err := render(t, value, "--show-only", "templates/"+string(component)+".yaml")
			if err != nil || !strings.Contains(out, want) || !strings.Contains(out, setting.ChartVariable) {
				t.Errorf("%s gives the %s no %s, or no %s: %v", value, component, want, setting.ChartVariable, err)
			}
		}
	}
}
