package cause

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/report"
)

// Finding is a report's finding, with the facts behind it.
type Finding struct {
	report.Finding
	Symptom *account.Symptom
	// Process is nil if the cause is linked to none.
	Process *measure.Process
	// Follows is the finding in another pod that this one results from, if any.
	Follows *Finding
	// Wasted is the share of Cores that no earlier finding counts.
	Wasted float64
	// Identity tells it from others of its cause in the same workload, and outlasts a restart.
	Identity string

	books   *account.Books
	account *account.Account
	ledger  *account.Ledger
	// caller is the user whose writes load a webhook, if that is known.
	caller string
}

func newFinding(b *account.Books, s *account.Symptom, cause string) *Finding {
	f := &Finding{Symptom: s, books: b, account: s.Account, ledger: s.Ledger}
	f.Cause, f.Confidence, f.Cores = cause, report.High, s.Cores
	if s.Account != nil {
		f.Process = s.Account.Process
	}
	if l := s.Ledger; l != nil && (l.Counted() || l.Pace.Witnesses&measure.Log != 0) {
		f.Controller, f.PassesPerSecond = l.Name, l.Rate
	}
	// A loop may keep several controllers busy, and its cores are those of all.
	if s.Kind == account.Looping && f.PassesPerSecond > 0 {
		f.PassesPerSecond = max(f.PassesPerSecond, s.Account.ReconcilesFrom(s.Node))
	}
	for _, victim := range s.Victims {
		f.Victims = append(f.Victims, victim.Name())
	}
	return f
}

// Involves reports whether a process is the finding's own, one that it keeps busy, or one that may be its writer.
func (f *Finding) Involves(p *measure.Process) bool {
	if n := f.Symptom.Node; n != nil && slices.ContainsFunc(n.Candidates, func(c *measure.Process) bool { return c.Target == p.Target }) {
		return true
	}
	return f.IsIn(p) || slices.Contains(f.Victims, p.Name())
}

// IsIn reports whether a process is the finding's own. A finding from a slice of the capture has that slice's process.
func (f *Finding) IsIn(p *measure.Process) bool {
	return f.Process != nil && f.Process.Target == p.Target
}

func (f *Finding) evidence(format string, args ...any) {
	f.Evidence = append(f.Evidence, fmt.Sprintf(format, args...))
}

// atMost lowers the confidence.
func (f *Finding) atMost(c report.Confidence) {
	if f.Confidence == report.High || c == report.Low {
		f.Confidence = c
	}
}

// inKubernetes reports whether the process is one of Kubernetes' own, which nobody on call can patch.
func (f *Finding) inKubernetes() bool { return f.Process != nil && f.Process.Component != "" }

// withoutAPod words a mitigation for a local process, which has no replicas and no limits.
var withoutAPod = strings.NewReplacer(
	"Scale the operator to zero", "Stop the operator", "scale the operator to zero", "stop the operator",
	"scale it to zero", "stop it", "scaling it to zero", "stopping it", "Scale one of the installs to zero", "Stop one of the installs",
	"Restart the pod", "Restart the process", "restarts the pod", "restarts the process",
	", or lower its CPU limit, which slows its real work too", "", " together with the memory limit", "",
)

func (f *Finding) complete(c report.Cause) {
	if f.inKubernetes() && c.Name != cpuThrottled.Name {
		c.Fix = "This is one of Kubernetes' own controllers, so the cure lies in what drives it: the objects that it works on, and the clients and webhooks that write them."
		c.Mitigation = "Leave " + f.Process.Component + " running, since the whole cluster depends on it. Stop the clients that keep it busy, or scale down the workloads that do."
	}
	f.Fix, f.Mitigation = cmp.Or(f.Fix, c.Fix), cmp.Or(f.Mitigation, c.Mitigation)
	if p := f.Process; p != nil {
		f.Namespace, f.Pod, f.Container, f.Workload = p.Target.GetNamespace(), p.Target.GetPod(), p.Pod.Container, p.Pod.WorkloadName()
		if p.IsLocal() {
			f.Mitigation = withoutAPod.Replace(f.Mitigation)
		}
		if parts := f.Symptom.Parts; f.HotPath == nil && len(parts) > 0 {
			f.HotPath = HotPath(f.books.Code, p, p.Split.In(parts[0]))
		}
	}
	if f.PassesPerSecond > 0 {
		f.SecondsPerPass = f.Cores / f.PassesPerSecond
	}
	for i, o := range f.Objects {
		if whole := f.books.Inventory.Get(KeyOf(o)); whole != nil && o.APIVersion == "" {
			f.Objects[i].APIVersion = apiVersion(whole.GetRef())
		}
	}
}

// noteEffect folds into a finding what would be another, if it did not follow from this one.
func (f *Finding) noteEffect(effect *Finding) {
	wakesVictim := effect.Symptom.Kind == account.Woken && f.Symptom.Kind == account.Looping
	takesCPU := effect.Symptom.Kind == account.Expensive && f.Symptom.Kind == account.Spinning
	if isSaidAlready := wakesVictim || takesCPU || effect.Cause == f.Cause && effect.Symptom == f.Symptom.Failure(); isSaidAlready {
		return
	}
	where := ""
	if effect.Process != f.Process {
		where = " in " + effect.Process.Name()
	}
	f.evidence("a result%s, %s: %s", where, effect.Cause, strings.TrimSuffix(effect.Summary, "."))
}

// fingerprint sets what silences and differences know a finding by. It must stay the same from one release to the next.
func fingerprint(found []*Finding, cluster string) {
	seen := map[string]int{}
	for _, f := range found {
		// Replicas share a fingerprint. Two controllers of one process that have the same fault do not.
		key := strings.Join([]string{cluster, f.Cause, f.Namespace, cmp.Or(f.Workload, f.Pod), f.Container, f.Identity}, "\x00")
		if seen[key+f.Pod]++; seen[key+f.Pod] > 1 {
			key += "\x00" + f.Controller + "\x00" + f.Call
		}
		sum := sha256.Sum256([]byte(key))
		f.Fingerprint = hex.EncodeToString(sum[:6])
		if f.Follows != nil {
			f.Source = f.Follows.Fingerprint
		}
	}
}
