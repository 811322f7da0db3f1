package defect_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/defect"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// scene is a finding about a function in testdata/operator, whose comments give the stack and the defect.
// One whose name has no "defect" mark is a look-alike, and must have none.
type scene struct {
	name, kind, field string
	// says is a part of the reason.
	says          string
	change        *report.Change
	writers       []string
	summary, call string
}

var (
	two        = []string{"operator", "other"}
	rivals     = &report.Change{Before: "1", After: "5"}
	transition = "status.conditions[*].lastTransitionTime"
	envPath    = "spec.containers[*].env"
)

var scenes = map[string][]scene{
	"unstable-order": {
		{name: "map-range", kind: "Pod", field: envPath, says: "the map `settings`"},
		{name: "map-keys", kind: "Pod", field: "spec.containers[*].args", says: "`maps.Keys`"},
		{name: "sorted-too-late", kind: "Pod", field: "metadata.finalizers"},
		{name: "filled-by-index", kind: "Pod", field: "metadata.finalizers"},
		{name: "unsorted-set", kind: "Pod", field: "metadata.finalizers"},
		{name: "lister", kind: "Service", field: "spec.externalIPs", says: "reads the cache"},
		{name: "alias", kind: "Pod", field: "spec.containers[*].command"},
		{name: "alias-elsewhere", kind: "Pod", field: "spec.containers[*].command"},
		{name: "decoded-reply", kind: "Service", field: "spec.loadBalancerSourceRanges", says: "decoded reply"},
		{name: "sorted-by-caller", kind: "Pod", field: envPath},
		{name: "sorted-in-place", kind: "Pod", field: envPath},
		{name: "sorted-keys", kind: "Pod", field: "metadata.finalizers"},
		{name: "object-per-key", kind: "Pod", field: "metadata.finalizers"},
	},
	"self-changing-value": {
		{name: "cache-text", kind: "ConfigMap", field: "data.peers"},
		{name: "hash", kind: "ConfigMap", field: "metadata.annotations.hash"},
		{name: "builder", kind: "ConfigMap", field: `data["app.conf"]`},
		{name: "clock", kind: "Pod", field: "status.conditions[*].lastProbeTime", says: "`metav1.Now` reads the clock"},
		{name: "random", kind: "ConfigMap", field: `metadata.annotations["example.com/id"]`, says: "random"},
		{name: "version", kind: "ConfigMap", field: `metadata.annotations["example.com/version"]`, says: "version"},
		{name: "own-counter", kind: "ConfigMap", field: `metadata.annotations["example.com/passes"]`, says: "counts up"},
		{name: "counter", kind: "ConfigMap", field: "data.n", change: rivals, says: "`n + 1` counts up"},
		{name: "unstructured", kind: "Widget", field: "status.checked"},
		{name: "unstructured-literal", kind: "Widget", field: "metadata.labels.at"},
		{name: "apply", kind: "ConfigMap", field: "data.at"},
		{name: "patch", kind: "ConfigMap", field: "data.at"},
		{name: "raw-patch", kind: "ConfigMap", field: "data.at"},
		{name: "mutate", kind: "ConfigMap", field: "data.at"},
		{name: "deferred", kind: "Pod", field: "status.message"},
		{name: "kind-and-name", kind: "ConfigMap", field: "metadata.labels.at"},
		{name: "opaque-helper", kind: "Pod", field: "status.message", call: "Patch"},
		{name: "condition-type", kind: "Pod", field: "status.conditions[*].lastProbeTime", change: &report.Change{Field: "status.conditions[type=Ready].lastProbeTime"}},
		{name: "condition-reset", kind: "Service", field: transition, says: "starts empty"},
		{name: "condition-toggled", kind: "Service", field: transition, says: "and then back"},
		{name: "retried", kind: "Pod", field: "status.message"},
		{name: "own-setter-toggled", kind: "Pod", field: transition, says: "and then back"},
		{name: "own-setter", kind: "Pod", field: transition},
		{name: "condition-kept", kind: "Service", field: transition},
		{name: "cache-count", kind: "ConfigMap", field: "data.count"},
		{name: "marshalled-map", kind: "ConfigMap", field: "metadata.annotations.json"},
		{name: "clock-elsewhere", kind: "Pod", field: "status.conditions[*].message"},
		{name: "named-list", kind: "Pod", field: "status.conditions[*].message"},
		{name: "clock-overwritten", kind: "ConfigMap", field: "data.at"},
		{name: "clock-at-start", kind: "ConfigMap", field: "data.since"},
		{name: "recount", kind: "Pod", field: "status.observedGeneration", change: rivals},
	},
	"field-fight": {
		{name: "whole-spec", kind: "Deployment", field: "spec.replicas", writers: two, change: rivals, says: "`live.Spec` is replaced"},
		{name: "applied-replicas", kind: "Deployment", field: "spec.replicas", writers: two, change: rivals},
		{name: "mutate-labels", kind: "Deployment", field: "metadata.labels.team", writers: two},
		{name: "not-merged", kind: "Deployment", field: "metadata.finalizers", writers: two},
		{name: "shared-name", kind: "ConfigMap", field: "data.shard"},
		{name: "two-states", kind: "Pod", field: "status.reason", change: &report.Change{Before: "Checking", After: "Ready"}},
		{name: "two-orders", kind: "ConfigMap", field: "metadata.annotations.hash", says: "new order"},
		{name: "merged-annotations", kind: "Deployment", field: "metadata.annotations.team", writers: two},
		{name: "merge-with-gap", kind: "ServiceAccount", field: "imagePullSecrets", writers: two},
		{name: "merge-of-nothing", kind: "ServiceAccount", field: "metadata.labels.team", writers: two},
		{name: "only-on-create", kind: "Deployment", field: "spec.replicas", writers: two, change: rivals},
		{name: "kept-replicas", kind: "Deployment", field: "spec.replicas", writers: two, change: rivals},
		{name: "carried-over", kind: "Deployment", field: "metadata.annotations.team", writers: two},
		{name: "own-names", kind: "ConfigMap", field: "data.shard"},
		{name: "one-state", kind: "Pod", field: "status.reason"},
	},
	"recreate-loop": {
		{name: "foreign-field", kind: "ServiceAccount", field: "secrets", says: "any change of secrets"},
		{name: "unstable-hash", kind: "Pod"},
		{name: "failed-pod", kind: "Pod"},
	},
	"noop-writes": {
		{name: "defaults", kind: "Deployment", says: "defaults"},
		{name: "mutate-defaults", kind: "Deployment"},
		{name: "unguarded", kind: "Deployment"},
		{name: "one-of-many", kind: "Pod", says: "defaults"},
		{name: "two-types", kind: "Pod", says: "two types"},
		{name: "pointers", kind: "Deployment", says: "two pointers"},
		{name: "no-defaults", kind: "Pod"},
		{name: "by-patch", kind: "Deployment"},
		{name: "derivative", kind: "Deployment"},
	},
	"runaway-create": {{name: "wrong-selector", kind: "Pod", says: `"app"`}, {name: "random-name", kind: "Pod"}, {name: "right-selector", kind: "Pod"}},
	"tight-requeue":  {{name: "no-unit", says: "30ns"}, {name: "missing-object", says: "1s"}, {name: "long-period"}},
	"error-retry":    {{name: "fixed-retry", says: "1s"}, {name: "low-ceiling"}, {name: "backs-off"}, {name: "ignored-result"}},
	"failing-reconcile": {
		{name: "own-error", summary: "It keeps failing: pod web has not been given a node"},
		{name: "wrapped-error", summary: "It keeps failing: cannot fetch the pod of the app: forbidden"},
	},
	"noisy-trigger": {{name: "open-watch", kind: "Node"}, {name: "open-handler", kind: "Secret"}, {name: "passed-reconciler", kind: "Pod"}, {name: "filtered-watch", kind: "Pod"}, {name: "filtered-handler", kind: "Service"}},
	"busy-loop": {
		{name: "default"},
		{name: "done"},
		{name: "closed-watch"},
		{name: "default-with-sleep"},
		{name: "closed-and-dropped"},
		{name: "default-with-queue"},
		{name: "default-for-each"},
		{name: "polled-queue", says: "returns at once"},
		{name: "polled-with-sleep"},
		{name: "no-period"},
	},
	"backlog":        {{name: "sleep"}, {name: "no-sleep"}},
	"conflict-storm": {{name: "sleep-after-read", kind: "Pod"}, {name: "sleep-before-read", kind: "Pod"}},
	"costly-reconcile": {
		{name: "same-input", says: "turn of the loop"},
		{name: "constant-input", says: "each reconcile"},
		{name: "new-client"},
		{name: "pattern"},
		{name: "new-key", says: "a new secret"},
		{name: "own-input"},
		{name: "live-input"},
	},
	"gc-pressure": {{name: "logger"}, {name: "history"}, {name: "own-logger"}, {name: "drained"}},
	"list-storm":  {{name: "uncached"}, {name: "reopened"}, {name: "reopened-later"}},
}

func TestSearches(t *testing.T) {
	t.Parallel()
	marks := readMarks(t)
	var all []scene
	var r report.Report
	for cause, list := range scenes {
		for _, s := range list {
			f := report.Finding{Cause: cause, Summary: s.summary, Call: s.call, Change: s.change, RootCause: slices.Concat(marks["first "+s.name], marks["at "+s.name])}
			if f.RootCause == nil && s.summary == "" {
				t.Fatalf("no line is marked for %s", s.name)
			}
			if also := marks["also "+s.name]; also != nil {
				f.Candidates = append(f.Candidates, also)
			}
			f.Objects = []report.Object{{Kind: s.kind, Name: "app", Fields: strings.Fields(s.field), Writers: s.writers}}
			all, r.Findings = append(all, s), append(r.Findings, f)
		}
	}
	find(t, &r, "testdata/operator")
	for i, s := range all {
		t.Run(s.name, func(t *testing.T) {
			f, want := r.Findings[i], marks["defect "+s.name]
			switch {
			case len(want) == 0 && len(f.Defects) == 0:
				if !strings.HasPrefix(f.NoDefect, "The search of the checkout found no ") {
					t.Errorf("it was not searched: %s", f.NoDefect)
				}
			case len(want) == 0:
				t.Errorf("a look-alike is accused at %v: %s", f.Defects[0].Frame, f.Defects[0].Reason)
			case len(f.Defects) == 0:
				t.Errorf("want %v: %s", want[0], f.NoDefect)
			default:
				checkDefect(t, f, want[0], s.says)
			}
		})
	}
}

// A leak has no stack of its own, so the search takes in all that was seen to run, the look-alikes too.
func TestOnlyWhatIsNeverStoppedIsALeak(t *testing.T) {
	t.Parallel()
	marks := readMarks(t)
	r := report.Report{Findings: []report.Finding{{
		Cause: "watch-leak", RootCause: marks["at handler-once"], Candidates: [][]stacks.Frame{marks["at watch-stopped"], marks["at handler-each-turn"]},
	}}}
	find(t, &r, "testdata/operator")
	if f := r.Findings[0]; len(f.Defects) != 1 {
		t.Fatalf("want one defect, got %v: %s", f.Defects, f.NoDefect)
	}
	checkDefect(t, r.Findings[0], marks["defect handler-each-turn"][0], "outlives the call")
}

func checkDefect(t *testing.T, f report.Finding, want stacks.Frame, says string) {
	d := f.Defects[0]
	if d.Frame != want || !strings.Contains(d.Reason, says) {
		t.Errorf("got %v: %s\nwant %v: %s", d.Frame, d.Reason, want, says)
	}
	if !slices.ContainsFunc(d.Source, func(l report.SourceLine) bool { return l.Line == d.Line && strings.Contains(l.Text, "defect: ") }) {
		t.Errorf("the source lacks the line: %v", d.Source)
	}
	if f.Fix == "" || f.Fix != d.Fix || f.NoDefect != "" {
		t.Errorf("fix %q, and the defect's is %q; noDefect %q", f.Fix, d.Fix, f.NoDefect)
	}
	ofWrite := f.Cause == "unstable-order" || f.Cause == "self-changing-value" || f.Cause == "field-fight"
	if d.Chain[0] != d.Frame || ofWrite && d.Chain[len(d.Chain)-1] != f.RootCause[len(f.RootCause)-1] {
		t.Errorf("the chain does not lead from the defect to the write: %v", d.Chain)
	}
}

func find(t *testing.T, r *report.Report, dir string) {
	t.Helper()
	if err := defect.Find(t.Context(), r, &report.Detail{Stacks: stacks.NewTable()}, defect.Options{Dir: dir, Progress: func(string) {}}); err != nil {
		t.Fatal(err)
	}
}

// readMarks returns the marked lines of testdata/operator, by "KIND NAME".
func readMarks(t *testing.T) map[string][]stacks.Frame {
	names, _ := filepath.Glob("testdata/operator/*.go")
	marks, fset := map[string][]stacks.Frame{}, token.NewFileSet()
	for _, name := range names {
		file, err := parser.ParseFile(fset, name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, comment := range file.Comments[min(len(file.Comments), strings.Count(name, "doc.go")):] {
			frame := stacks.Frame{Function: symbolAt(fset, file, comment.Pos()), File: "internal/defect/" + name, Line: fset.Position(comment.Pos()).Line}
			for mark := range strings.SplitSeq(comment.Text(), "; ") {
				kind, cases, _ := strings.Cut(mark, ": ")
				for _, c := range strings.Fields(cases) {
					marks[kind+" "+c] = append(marks[kind+" "+c], frame)
				}
			}
		}
	}
	return marks
}

func symbolAt(fset *token.FileSet, file *ast.File, pos token.Pos) string {
	symbol := "github.com/churnctl/churnctl/internal/defect/testdata/operator."
	for n := range ast.Preorder(file) {
		if n.Pos() > pos || n.End() < pos {
			continue
		}
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil {
			} else if pointer, ok := n.Recv.List[0].Type.(*ast.StarExpr); ok {
				symbol += "(*" + pointer.X.(*ast.Ident).Name + ")."
			} else {
				symbol += n.Recv.List[0].Type.(*ast.Ident).Name + "."
			}
			symbol += n.Name.Name
		case *ast.FuncLit:
			if fset.Position(n.Pos()).Line < fset.Position(pos).Line {
				symbol += ".func1"
			}
		}
	}
	return symbol
}
