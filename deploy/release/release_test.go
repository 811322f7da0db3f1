//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/deploy/image"
	"github.com/churnctl/churnctl/internal/testutil"
)

const here = runtime.GOOS + "/" + runtime.GOARCH

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRelease(t *testing.T) *release {
	testutil.Need(t, "goreleaser", "helm")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	return &release{root: "../..", out: t.TempDir(), platforms: []string{here}, log: t.Output()}
}

func serve(t *testing.T, handler http.Handler) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// fromCache leaves out the two settings that would have every dependency compiled again.
var fromCache = strings.NewReplacer("CGO_ENABLED=0", "", "-trimpath", "", "-s -w", "-s -w "+image.StaticFlags())

func TestRelease(t *testing.T) {
	r := newRelease(t)
	r.repository = serve(t, registry.New(registry.Logger(log.New(io.Discard, "", 0)))) + "/team/churnctl"
	r.downloadURL = "https://downloads.example/churnctl/"
	must(t, r.make(t.Context(), []byte(fromCache.Replace(string(goreleaserYAML)))))
	tag, suffix := r.repository+":"+r.version, fmt.Sprintf("_%s_linux_%s.tar", r.version, runtime.GOARCH)

	t.Run("checksums cover every file", func(t *testing.T) {
		want := ""
		for _, file := range []string{
			"churn-agent" + suffix + ".gz", "churn-server" + suffix + ".gz", "churn.yaml",
			"churnctl-" + r.version + ".tgz", "churnctl" + suffix + ".gz", "image" + suffix,
		} {
			want += file + ": OK\n"
		}
		if got := output(t, r.out, "sha256sum", "--check", "checksums.txt"); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})

	t.Run("the krew manifest leads to the plugin", func(t *testing.T) {
		var plugin struct {
			Metadata struct{ Name string }
			Spec     struct {
				Platforms []struct{ URI, Sha256, Bin string }
			}
		}
		must(t, yaml.Unmarshal(read(t, r.out, "churn.yaml"), &plugin))
		if len(plugin.Spec.Platforms) != 1 {
			t.Fatalf("the manifest is %+v", plugin)
		}
		p, dir := plugin.Spec.Platforms[0], t.TempDir()
		archive := strings.TrimPrefix(p.URI, "https://downloads.example/churnctl/")
		if sum := fmt.Sprintf("%x", sha256.Sum256(read(t, r.out, archive))); sum != p.Sha256 {
			t.Errorf("%s has the checksum %s, and the manifest says %s", archive, sum, p.Sha256)
		}
		output(t, r.out, "tar", "-xzf", archive, "-C", dir, p.Bin, "LICENSE")
		link := filepath.Join(dir, "kubectl-"+plugin.Metadata.Name)
		must(t, os.Symlink(p.Bin, link))
		if help := output(t, dir, link, "--help"); !strings.Contains(help, "kubectl churn analyze") {
			t.Errorf("the plugin's help is:\n%s", help)
		}
	})

	t.Run("the chart installs with no values", func(t *testing.T) {
		if manifests := output(t, r.out, "helm", "template", "churnctl-"+r.version+".tgz"); !strings.Contains(manifests, `image: "`+tag+`"`) {
			t.Errorf("no pod runs %s", tag)
		}
		if got := output(t, r.out, "./churnctl", "--version"); got != "churnctl "+r.version+"\n" {
			t.Errorf("the version is %q", got)
		}
	})

	t.Run("the registry serves the image", func(t *testing.T) {
		root := pull(t, tag)
		for _, program := range []string{"churn-agent", "churn-server"} {
			if got := output(t, root, "./"+program, "--version"); !strings.Contains(got, r.version) {
				t.Errorf("%s says %q", program, got)
			}
		}
		if bytes.Contains(read(t, root, "churn-agent"), []byte("text/template.(*state).evalField")) {
			t.Error("churn-agent links a template, which keeps 12 MB of methods that nothing calls")
		}
	})
}

func read(t *testing.T, dir, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, file))
	must(t, err)
	return data
}

// pull unpacks this machine's image, and returns its root folder.
func pull(t *testing.T, tag string) string {
	ref, err := name.NewTag(tag)
	must(t, err)
	pulled, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	must(t, err)
	root, files := t.TempDir(), tar.NewReader(mutate.Extract(pulled))
	for {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		must(t, err)
		data, err := io.ReadAll(files)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(root, file.Name), data, file.FileInfo().Mode()))
	}
}

func TestEachSystemGetsItsPrograms(t *testing.T) {
	data, err := (&release{platforms: platforms}).configure(goreleaserYAML, "dist")
	must(t, err)
	var config struct {
		Builds []struct {
			ID      string
			Targets []string
		}
	}
	must(t, yaml.Unmarshal(data, &config))
	linux := []string{"linux_amd64", "linux_arm64"}
	all := append(linux, "darwin_amd64", "darwin_arm64", "windows_amd64")
	want := map[string][]string{"churnctl": all, "churn-server": all, "churn-agent": linux}
	for _, build := range config.Builds {
		if !slices.Equal(build.Targets, want[build.ID]) {
			t.Errorf("%s is built for %s", build.ID, build.Targets)
		}
		delete(want, build.ID)
	}
	if len(want) > 0 {
		t.Errorf("not built: %v", want)
	}
}

func TestMistakesFailBeforeAnythingIsBuilt(t *testing.T) {
	locked := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	for want, mistake := range map[string]func(*release){
		"cannot push to":           func(r *release) { r.repository = locked + "/churnctl" },
		"without a tag":            func(r *release) { r.repository = locked + "/churnctl:1.0" },
		`"plan9/amd64"`:            func(r *release) { r.platforms = append(r.platforms, "plan9/amd64") },
		"nothing for the image":    func(r *release) { r.platforms = []string{"darwin/arm64"} },
		"the root of the checkout": func(r *release) { r.root = "." },
	} {
		r := newRelease(t)
		mistake(r)
		if err := r.make(t.Context(), goreleaserYAML); err == nil || !strings.Contains(err.Error(), want) || r.work != "" {
			t.Errorf("got %v, want an early error with %s", err, want)
		}
	}
}
