package measure_test

import (
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type (
	watches   = []capture.Timed[*churnv1.Coverage]
	resources = []*churnv1.Coverage_Resource
)

func second(n int64) int64 { return (1_700_000_000 + n) * 1e9 }

func watch(from, to int64, c *churnv1.Coverage) capture.Timed[*churnv1.Coverage] {
	c.EndUnixNano = second(to)
	return capture.Timed[*churnv1.Coverage]{At: second(from), V: c}
}

func all(from, to int64, but ...*churnv1.Coverage_Resource) capture.Timed[*churnv1.Coverage] {
	return watch(from, to, &churnv1.Coverage{Everything: true, Unwatched: but})
}

func gap(from, to int64, resource string) capture.Gap {
	g := &churnv1.Gap{Stage: churnv1.Gap_STAGE_WATCH, EndUnixNano: second(to), Resource: resource}
	return capture.Gap{At: second(from), Gap: g}
}

func coverageOf(w watches, gaps ...capture.Gap) measure.Coverage {
	return measure.CoverageOf(&capture.Capture{Coverage: w, Gaps: gaps}, capture.Span{Start: second(0), End: second(300)})
}

func TestCoverageOfFiveMinutes(t *testing.T) {
	secrets := &churnv1.Coverage_Resource{Resource: "secrets", Kind: "Secret", Reason: "forbidden"}
	onlySecrets := watch(0, 300, &churnv1.Coverage{Watched: resources{secrets}})
	whole, scrapeGap := watches{all(0, 300)}, gap(0, 300, "")
	scrapeGap.Stage = churnv1.Gap_STAGE_SCRAPE

	type covers struct{ pods, secrets, counts bool }
	everything, nothing, butSecrets := covers{true, true, true}, covers{}, covers{pods: true, counts: true}
	for _, c := range []struct {
		name string
		got  measure.Coverage
		want covers
	}{
		{"no watch", coverageOf(nil), nothing},
		{"a watch throughout", coverageOf(whole), everything},
		{"a watch at another time", coverageOf(watches{all(-600, -300)}), nothing},
		{"a watch that began late", coverageOf(watches{all(200, 300)}), nothing},
		{"a watch that ended early", coverageOf(watches{all(0, 100)}), nothing},
		{"an agent that trails the present", coverageOf(watches{all(0, 225)}), everything},
		{"a gap up to the present is no lag", coverageOf(watches{all(0, 225)}, gap(225, 300, "")), nothing},

		{"records in a row", coverageOf(watches{all(0, 100), all(100, 200), all(200, 300)}), everything},
		{"records with a hole", coverageOf(watches{all(0, 50), all(250, 300)}), nothing},
		{"records that overlap count once", coverageOf(watches{all(150, 300), all(160, 300)}), nothing},

		{"a long gap", coverageOf(whole, gap(100, 250, "")), nothing},
		{"a brief gap", coverageOf(whole, gap(100, 102, "")), everything},
		{"gaps that overlap count once", coverageOf(whole, gap(0, 40, ""), gap(1, 41, ""), gap(2, 42, "")), everything},
		{"a gap of no length is a notice", coverageOf(whole, gap(0, 0, ""), gap(0, 0, "secrets")), everything},
		{"a gap at another time", coverageOf(whole, gap(-300, 0, "")), everything},
		{"a gap of the scrapes", coverageOf(whole, scrapeGap), everything},
		{"a gap of one resource", coverageOf(whole, gap(100, 250, "secrets")), butSecrets},

		{"a forbidden resource", coverageOf(watches{all(0, 300, secrets)}), butSecrets},
		{"a right that came late", coverageOf(watches{all(0, 200, secrets), all(200, 300)}), butSecrets},
		{"a right that came at once", coverageOf(watches{all(0, 5, secrets), all(5, 300)}), everything},
		{"another watch has the right", coverageOf(watches{all(0, 300, secrets), onlySecrets}), everything},
		{"a watch of one resource", coverageOf(watches{onlySecrets}), covers{secrets: true, counts: true}},
	} {
		byKind := covers{c.got.CoversKind("Pod", "shop"), c.got.CoversKind("Secret", "shop"), c.got.Counts()}
		byResource := covers{c.got.Covers("pods", "shop"), c.got.Covers("secrets", "shop"), c.got.Counts()}
		if byKind != c.want || byResource != c.want {
			t.Errorf("%s: %+v by kind and %+v by resource, want %+v", c.name, byKind, byResource, c.want)
		}
	}
}

func TestCoverageSaysWhyAResourceIsUnwatched(t *testing.T) {
	forbidden := &churnv1.Coverage_Resource{Resource: "secrets", Reason: "forbidden"}
	for want, c := range map[string]measure.Coverage{
		"forbidden":       coverageOf(watches{all(0, 300, forbidden)}),
		measure.ReasonGap: coverageOf(watches{all(0, 300)}, gap(0, 200, "pods")),
		measure.ReasonBrief: coverageOf(watches{
			watch(200, 300, &churnv1.Coverage{Watched: resources{{Resource: "pods", Kind: "Pod"}}}),
		}),
	} {
		if len(c.Unwatched) != 1 || c.Unwatched[0].GetReason() != want {
			t.Errorf("unwatched: %v, want one because %q", c.Unwatched, want)
		}
	}
}

func TestCoverageOfOneNamespace(t *testing.T) {
	shop := watch(0, 300, &churnv1.Coverage{Everything: true, Namespaces: []string{"shop"}})
	if c := coverageOf(watches{shop}); !c.Covers("pods", "shop") || c.Covers("pods", "ops") || c.AllButSecrets() {
		t.Errorf("alone: %+v", c)
	}
	if c := coverageOf(watches{shop, all(0, 300)}); !c.Covers("pods", "ops") {
		t.Errorf("beside a watch of all namespaces: %+v", c)
	}
	brief := watch(0, 2, &churnv1.Coverage{Everything: true, Namespaces: []string{"ops"}})
	if c := coverageOf(watches{shop, brief}); !c.Covers("pods", "shop") || c.Covers("pods", "ops") {
		t.Errorf("beside a brief watch of another namespace: %+v", c)
	}
	if c := coverageOf(watches{shop, all(290, 300)}); c.Covers("pods", "ops") {
		t.Errorf("beside a brief watch of all namespaces: %+v", c)
	}
}
