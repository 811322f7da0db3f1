package live

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestLabCommand(t *testing.T) {
	t.Parallel()
	program(t, "churnctl") // The lab builds these again, from the cache.
	program(t, scenario.Operator)
	lab, err := scenario.Build(t.Context(), t.TempDir(), "lab", "lab")
	check(t, err)
	assets, err := cluster.Binaries(t.Context())
	check(t, err)
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	check(t, err)
	temp, cache := t.TempDir(), t.TempDir()
	run := func(args ...string) *command {
		cmd := exec.Command(lab, args...)
		cmd.Env = append(os.Environ(), "TMPDIR="+temp, "XDG_CACHE_HOME="+cache, "KUBEBUILDER_ASSETS="+assets, "GOCACHE="+string(bytes.TrimSpace(goCache)))
		return startCommand(t, cmd)
	}

	expectText(t, "list", run("list").output(), `(?m)^unstable-order +fault`, `(?m)^  fault-off +healthy`)
	expectRefusal(t, run("ghost"), "ghost", "lab list")
	expect(t, run("-duration", duration.String(), "--", "-o", "json").report(), unstableOrder)
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("temporary files are left: %v", left)
	}
}

func TestExample(t *testing.T) {
	example, err := filepath.Abs("../../examples/unstable-order.churn")
	check(t, err)
	r := churnctl(t, "", "analyze", "-o", "json", example).report()
	sparesTheInnocent(t, r)
	expect(t, r, unstableOrder)

	// Without -trimpath every source file has an absolute path, and a mapping may have one too.
	local := regexp.MustCompile(`/(home|root|Users|tmp|usr|var|opt|pkg/mod)/[\w./@-]*`)
	check(t, files.Read(t.Context(), []string{example}, nil, func(record *churnv1.Record) error {
		data, err := proto.Marshal(record)
		if record.GetProfile() != nil {
			parsed, err := profile.ParseData(record.GetProfile().GetPprof())
			check(t, err)
			data = []byte(parsed.String())
		}
		if path := local.Find(data); path != nil {
			t.Errorf("the example holds a local path: %s", path)
		}
		return err
	}))
}
