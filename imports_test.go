package churnctl_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/churnctl/churnctl/"

// rule limits what some packages depend on. A name stands for a package and
// all below it, and the module's own are written without its path.
type rule struct {
	// why is the rule as docs/architecture.md words it.
	why  string
	from []string
	// never is checked against all that the packages link.
	never []string
	// neverImport is checked against the imports of the module's own packages
	// among those. The protocol's package holds its gRPC stubs, and is exempt.
	neverImport []string
	// onlyOurs lists all of the module's packages that they may link.
	onlyOurs []string
}

var rules = []rule{
	{
		why:         "The analysis does no I/O, and knows nothing of gRPC clients, bbolt or cobra.",
		from:        []string{"internal/analysis"},
		never:       []string{"go.etcd.io/bbolt", "github.com/spf13/cobra", "k8s.io/client-go", "agent", "server", "storage", "cli", "internal/client", "internal/files", "internal/report/export"},
		neverImport: []string{"os", "net/http", "syscall", "log", "crypto/rand", "google.golang.org/grpc"},
	},
	{
		why:         "Renderers know only the report and the flame tree.",
		from:        []string{"internal/report"},
		onlyOurs:    []string{"internal/report", "internal/extract/stacks", "internal/extract/pprofwire", "internal/version"},
		neverImport: []string{"google.golang.org/grpc", "k8s.io"},
	},
	{
		why:   "The lab, controller-runtime and the tests' libraries are in no shipped binary.",
		from:  []string{"cmd"},
		never: []string{"sigs.k8s.io/controller-runtime", "github.com/chromedp", "github.com/rogpeppe/go-internal/testscript", "github.com/google/go-cmp", "go.uber.org/goleak", "github.com/google/go-containerregistry", "internal/testutil", "storage/storagetest", "storage/fleet/fleettest", "lab", "bench", "e2e"},
	},
	{
		why:   "Only churnctl reads source code.",
		from:  []string{"cmd/churn-agent", "cmd/churn-server"},
		never: []string{"internal/defect", "golang.org/x/tools"},
	},
	{
		why:   "The agent collects and ships, and neither stores nor analyses.",
		from:  []string{"agent"},
		never: []string{"go.etcd.io/bbolt", "server", "storage", "cli", "internal/analysis", "internal/report/export"},
	},
	{
		why:   "The store knows nothing of what writes or reads it.",
		from:  []string{"storage"},
		never: []string{"github.com/spf13/cobra", "k8s.io/client-go", "agent", "server", "cli", "internal/analysis", "internal/report/export"},
	},
	{
		why:   "The fleet's drivers are linked only into `churn-server`.",
		from:  []string{"cmd/churnctl", "cmd/churn-agent"},
		never: []string{"storage/fleet", "github.com/aws", "github.com/jackc"},
	},
	{
		why:   "The server knows nothing of the agent or the CLI.",
		from:  []string{"server"},
		never: []string{"agent", "cli"},
	},
	{
		why:   "Packages under `internal/` do not depend on their users.",
		from:  []string{"internal"},
		never: []string{"agent", "server", "storage", "cli"},
	},
}

type goPackage struct {
	ImportPath, Dir        string
	GoFiles, Imports, Deps []string
	ImportMap              map[string]string
}

func TestImportRules(t *testing.T) {
	packages := map[string]goPackage{}
	for _, p := range goList(t, "-deps=false") {
		packages[strings.TrimPrefix(p.ImportPath, module)] = p
	}
	for _, r := range rules {
		t.Run(r.why, func(t *testing.T) {
			for _, from := range r.from {
				checked := false
				for name, p := range packages {
					if under(name, from) {
						checked = true
						r.check(t, name, p, packages)
					}
				}
				if !checked {
					t.Errorf("there is no package under %s", from)
				}
			}
		})
	}
}

// It would add 8 MB to each program.
func TestShippedCodeLeavesOutTheWholeClientset(t *testing.T) {
	packages := goList(t, "-deps=false")
	var shipped []string
	for _, p := range packages {
		if under(p.ImportPath, module+"cmd") {
			shipped = append(shipped, p.Deps...)
		}
	}
	for _, p := range packages {
		if slices.Contains(shipped, p.ImportPath) && slices.Contains(p.Imports, "k8s.io/client-go/kubernetes") {
			t.Errorf("%s imports client-go's clientset: use kube.Client, and add to it the group that it lacks", p.ImportPath)
		}
	}
}

func TestArchitecturePageHasEachRuleAndPackage(t *testing.T) {
	data, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(data), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, r := range rules {
		if !strings.Contains(section, "\n- "+r.why+"\n") {
			t.Errorf("the page lacks the rule: %s", r.why)
		}
	}
	if stated := strings.Count(section, "\n- "); stated != len(rules) {
		t.Errorf("the page states %d rules, and %d are checked", stated, len(rules))
	}
	folders, err := os.ReadDir("internal")
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range folders {
		if !regexp.MustCompile("`(internal/)?" + folder.Name() + "`").MatchString(section) {
			t.Errorf("the page lacks internal/%s", folder.Name())
		}
	}
}

func (r rule) check(t *testing.T, name string, p goPackage, ours map[string]goPackage) {
	for _, path := range append(p.Deps, p.ImportPath) {
		dep, isOurs := strings.CutPrefix(path, module)
		if under(dep, r.never...) && (isOurs || strings.Contains(dep, ".")) || isOurs && r.onlyOurs != nil && !under(dep, r.onlyOurs...) {
			t.Errorf("%s depends on %s", name, dep)
		}
		if !isOurs || under(dep, "proto") {
			continue
		}
		for _, imported := range ours[dep].Imports {
			if under(imported, r.neverImport...) {
				t.Errorf("%s depends on %s, which imports %s", name, dep, imported)
			}
		}
	}
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

// goList lists the module's packages. With -deps, each comes after those that it imports.
func goList(t *testing.T, deps string, env ...string) (packages []goPackage) {
	list := exec.CommandContext(t.Context(), "go", "list", deps, "-json=ImportPath,Dir,GoFiles,ImportMap,Imports,Deps", "./...")
	list.Stderr, list.Env = os.Stderr, append(os.Environ(), env...)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		// The test cache sees what this process reads, and not what go list did.
		if _, err := os.ReadDir(p.Dir); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}
