package analysis

import (
	"regexp"
	"strings"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestALocalProcessIsNotCalledAPodOrScaled(t *testing.T) {
	ofAPod := regexp.MustCompile(`(the|this) pod\b|to zero|(CPU|memory) limit`)
	for _, c := range Causes() {
		scenario, found := firstOf(c.Name)
		if !found {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			records := scenario.records(t)
			var local *churnv1.Target
			for _, r := range records {
				if r.GetTarget().GetPod() == "op-0" {
					local = r.GetTarget()
					local.Namespace = ""
				}
			}
			r := analyse(t, append(records, &churnv1.Record{Target: local, Signal: &churnv1.Record_Status{Status: &churnv1.TargetStatus{}}}))
			if len(r.Findings) == 0 {
				t.Fatal(r.Summary)
			}
			f := r.Findings[0]
			if said := strings.Join(append(f.Evidence, f.Summary, f.Fix, f.Mitigation), "\n"); ofAPod.MatchString(said) {
				t.Errorf("it says %q in:\n%s", ofAPod.FindString(said), said)
			}
		})
	}
}

// firstOf returns a loop of the captured operator that has this cause.
func firstOf(cause string) (scenario, bool) {
	for _, s := range loops {
		if s.want == cause && !s.stranger {
			return s, true
		}
	}
	return scenario{}, false
}
