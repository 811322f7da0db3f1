//go:build linux

package backends

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/internal/testutil/compat"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/fleet/fleettest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	*fleettest.Servers
	bin string
}

func TestBackEnds(t *testing.T) {
	r := rig{fleettest.Start(t), t.TempDir()}
	for _, name := range []string{"churn-server", "churnctl"} {
		_, err := scenario.Build(t.Context(), r.bin, name, "cmd/"+name)
		must(t, err)
	}
	t.Run("each recording gives the same report", r.sameReports)
	t.Run("a copy has all that a release stored", r.copiesAreWhole)
	t.Run("refusals say what to do", r.refusals)
}

// emptyStore returns the flags that name one.
func (r rig) emptyStore(t *testing.T) []string {
	bucket, database, err := r.NewStore()
	must(t, err)
	return []string{"--bucket", bucket, "--database", database}
}

func (r rig) command(t *testing.T, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), filepath.Join(r.bin, program), args...)
	cmd.Env = append(r.Env(), "TMPDIR="+os.TempDir())
	return cmd
}

// run returns what a program prints. An analysis that finds something ends with an error, and still counts.
func (r rig) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := r.command(t, program, args).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && !json.Valid(out) {
		t.Fatalf("%s %s: %v\n%s", program, args[0], err, exit.Stderr)
	}
	return string(out)
}

type server struct {
	*cluster.Process
	address string
}

func (s server) flags() []string { return []string{"--server", s.address, "--insecure"} }

func (r rig) serve(t *testing.T, store ...string) server {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	cmd := r.command(t, "churn-server", append([]string{
		"--listen", "127.0.0.1:0", "--insecure", "--analysis-period", "0",
		"--retention", "0", "--incident-retention", "0", "--max-query-span", "0", "--max-request-rate", "0",
	}, store...))
	cmd.Stderr = log
	var s server
	s.Process, err = cluster.StartProcess(cmd)
	must(t, errors.Join(err, log.Close()))
	logged := func() string {
		text, err := os.ReadFile(log.Name())
		must(t, err)
		return string(text)
	}
	t.Cleanup(func() {
		if s.Kill(); strings.Contains(logged(), r.Password) || strings.Contains(logged(), "level=ERROR") {
			t.Errorf("the log has an error or the password:\n%s", logged())
		}
	})
	testutil.Eventually(t, "the server serve", func() bool {
		if strings.Contains(logged(), "churn-server:") {
			t.Fatal(logged())
		}
		_, s.address, _ = strings.Cut(regexp.MustCompile(`address=\S+ `).FindString(logged()), "=")
		s.address = strings.TrimSpace(s.address)
		return s.address != ""
	})
	return s
}

func (r rig) sameReports(t *testing.T) {
	folders := testutil.Recordings(t, "incidents/*/capture", "unsolved/*/capture")
	data, shared, copied := t.TempDir(), r.emptyStore(t), r.emptyStore(t)
	file, fleet := r.serve(t, "--data", data), r.serve(t, shared...)
	report := func(s server, selection []string) string {
		return strings.ReplaceAll(r.run(t, "churnctl", slices.Concat([]string{"analyze", "-o", "json"}, selection, s.flags())...), s.address, "SERVER")
	}
	var selections [][]string
	var reports []string
	for _, folder := range folders {
		name := filepath.Base(filepath.Dir(folder))
		var imported struct{ Since, Until string }
		for _, s := range []server{file, fleet} {
			out := r.run(t, "churnctl", append([]string{"import", folder, "--cluster-name", name, "-o", "json"}, s.flags()...)...)
			must(t, json.Unmarshal([]byte(out), &imported))
		}
		selection := []string{"--cluster-name", name, "--since", imported.Since, "--until", imported.Until}
		want := report(file, selection)
		selections, reports = append(selections, selection), append(reports, want)
		if diff := cmp.Diff(want, report(fleet, selection)); diff != "" || !strings.Contains(want, `"verdict"`) {
			t.Errorf("%s, from the file and from the fleet:\n%.3000s", name, diff)
		}
	}
	r.run(t, "churn-server", append([]string{"check"}, shared...)...)

	file.Kill()
	fleet.Kill()
	r.run(t, "churn-server", append([]string{"copy", data}, copied...)...)
	fleet = r.serve(t, copied...)
	for i, selection := range selections {
		if diff := cmp.Diff(reports[i], report(fleet, selection)); diff != "" {
			t.Errorf("%s, from the file and from its copy:\n%.3000s", selection[1], diff)
		}
	}
}

func (r rig) copiesAreWhole(t *testing.T) {
	fixtures, err := filepath.Glob(filepath.Join(testutil.Root(t), "internal/testutil/compat/testdata/database-v*"))
	if must(t, err); len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, dir := range fixtures {
		store := r.emptyStore(t)
		args := append([]string{"copy", dir, "--cluster-name", "unnamed"}, store...)
		if first, again := r.run(t, "churn-server", args...), r.run(t, "churn-server", args...); !strings.Contains(first, "Incidents copied: 1.") || !strings.Contains(again, "Records copied: 0. Incidents copied: 0.") {
			t.Errorf("the first copy says %q, and the second %q", first, again)
		}
		conn, err := client.Dial(client.Options{Address: r.serve(t, store...).address, Insecure: true})
		must(t, err)
		defer conn.Close()
		incidents, err := churnv1.NewIncidentServiceClient(conn).ListIncidents(t.Context(), nil)
		must(t, err)
		compat.Want(t, filepath.Join(dir, "incidents.jsonl"), incidents.GetIncidents())
		images, err := churnv1.NewQueryServiceClient(conn).ListImages(t.Context(), nil)
		must(t, err)
		compat.Want(t, filepath.Join(dir, "images.jsonl"), images.GetPeriods())
		for file, req := range map[string]*churnv1.QueryRequest{"records.jsonl": {}, "evidence.jsonl": {Incident: incidents.GetIncidents()[0].GetFingerprint()}} {
			var records []*churnv1.Record
			must(t, client.Query(t.Context(), conn, req, func(r *churnv1.Record) error {
				if r.GetCluster() == "" {
					return fmt.Errorf("%v has no cluster", r)
				}
				if r.GetCluster() == "unnamed" {
					r.Cluster = ""
				}
				records = append(records, r)
				return nil
			}))
			compat.WantRecords(t, filepath.Join(dir, file), records)
		}
	}
}

func (r rig) refusals(t *testing.T) {
	store, data := r.emptyStore(t), t.TempDir()
	file := r.serve(t, "--data", data)
	conn, err := client.Dial(client.Options{Address: file.address, Insecure: true})
	must(t, err)
	defer conn.Close()
	u := client.NewUploader(t.Context(), conn, "agent", false)
	must(t, errors.Join(u.Add(&churnv1.Record{TimeUnixNano: 1}), u.Close()))
	refused := func(want string, args ...string) {
		out, err := r.command(t, "churn-server", args).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) || strings.Contains(string(out), r.Password) {
			t.Errorf("got %v and %q, want %q", err, out, want)
		}
	}
	refused("holds no fleet's store", append([]string{"check"}, store...)...)
	refused("is in use", append([]string{"copy", data}, store...)...)
	file.Kill()
	refused("pass the --cluster-name", append([]string{"copy", data}, store...)...)
	refused("needs both", "copy", data)
	refused("pg_dump", append([]string{"backup", "--out", filepath.Join(data, "backup")}, r.serve(t, store...).flags()...)...)

	serving := append([]string{"--listen", "127.0.0.1:0"}, store...)
	refused("needs both", serving[:4]...)
	refused("--data names a folder", "--listen", "127.0.0.1:0", "--data", store[3])
	refused("take the place of --data", append(serving, "--data", data)...)
	refused("set --retention", append(serving, "--retention-size", "1GiB")...)
	refused("generated certificate", serving...)
	refused("generated tokens", append(serving, "--tls-cert-file", "crt", "--tls-key-file", "key")...)
}
