package server

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/storage/bolt"
)

func run(args ...string) (string, error) {
	var out strings.Builder
	cmd := Command(nil)
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	// Should a bad command line be taken, the server stops again.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func TestCommandServesAndSaysWhereItsCredentialsAre(t *testing.T) {
	dir, log := t.TempDir(), must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	cmd := Command(nil)
	cmd.SetArgs([]string{"--data", dir, "--listen", "127.0.0.1:0", "--retention", "2d", "--retention-size", "1GiB"})
	cmd.SetErr(log)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- cmd.ExecuteContext(ctx) }()
	logged := func(key string) string {
		_, value, _ := strings.Cut(regexp.MustCompile(key+`=\S+`).FindString(string(must(os.ReadFile(log.Name())))), "=")
		return value
	}
	testutil.Eventually(t, "it serves", func() bool { return logged("address") != "" })
	conn := must(client.Dial(client.Options{
		Address: logged("address"), CAFile: logged("server-ca-file"),
		TokenFile: filepath.Join(filepath.Dir(logged("server-token-file")), "reader.token"),
	}))
	defer conn.Close()
	must(query(conn, nil))
	cancel()
	check(<-done)
}

func TestBadCommandLines(t *testing.T) {
	busy := start(t, config{Insecure: true})
	for args, advice := range map[string]string{
		"--data=":                            "--data DIR",
		"--listen " + busy.address:           "free HOST:PORT",
		"--insecure --tokens-file f":         "drop one or the other",
		"--tls-secret name":                  "NAMESPACE/NAME",
		"--tls-secret a/b":                   "pass --kubernetes",
		"--deny-users a":                     "pass --kubernetes",
		"--ca-configmap a/b":                 "--tls-secret",
		"--prometheus-rule a/b":              "--ca-configmap",
		"--tls-cert-file f":                  "go together",
		"--tls-cert-file f --tls-key-file f": "read --tls-cert-file",
		"--client-ca-file command_test.go":   "no PEM certificate",
		"--tokens-file command_test.go":      "line 1",
		"--kubeconfig absent":                "read --kubeconfig",
		"--retention week":                   "36h, 7d or 1d12h",
		"--retention-size 500m":              "500Mi or 8Gi",
		"--max-request-rate -1":              "negative",
		"--analysis-period 1h":               "shorten the period",
		"--analysis-window 0s --bogus":       "--help",
	} {
		out, err := run(append([]string{"--data", t.TempDir(), "--listen", "127.0.0.1:0"}, strings.Fields(args)...)...)
		if err == nil || !strings.Contains(out, advice) {
			t.Errorf("%s: got %q, want %q", args, out, advice)
		}
	}
}

func TestBackupRestoresAndCheckRefusesDamage(t *testing.T) {
	s := start(t, analysing(config{Insecure: true}))
	check(upload(s.dial(""), scraped(time.Now(), "shop", "shop:1"), change(time.Now(), "shop", "basket"), bulky("big", 3<<20)))
	s.awaitIncidents("", 1)
	file, restored := filepath.Join(t.TempDir(), "backup.db"), filepath.Join(t.TempDir(), "new")
	backup := []string{"backup", "--server", s.address, "--insecure", "--out", file}
	must(run(backup...))
	if out, err := run(backup...); err == nil || !strings.Contains(out, "exists") {
		t.Errorf("a second backup to the same name: %q", out)
	}
	must(run("restore", file, "--data", restored))
	for _, step := range []struct{ flag, kept string }{
		{"--discard-replaced=false", "churn.db.replaced\n"},
		{"--discard-replaced=false", "churn.db.replaced.2\n"},
		{"--discard-replaced", "churn.db.replaced\n"},
	} {
		if out := must(run("restore", file, "--data", restored, step.flag)); !strings.Contains(out, step.kept) {
			t.Errorf("another restore with %s says %q, want %q", step.flag, out, step.kept)
		}
	}
	if out := must(run("check", restored)); !strings.Contains(out, "is sound") {
		t.Errorf("check says %q", out)
	}
	if out, err := run("check", s.DataDir); err == nil || !strings.Contains(out, "churn-server backup") {
		t.Errorf("checking a database in use: %q", out)
	}
	cut := writeFile(t, string(must(os.ReadFile(file))[:1<<20]))
	if out, err := run("check", cut); err == nil {
		t.Errorf("a cut backup passes: %q", out)
	}
	for args, advice := range map[string]string{
		"":                                "name one backup",
		"-":                               "must be a file",
		"- --data=":                       "--data is empty",
		"- --kubeconfig=":                 "--kubeconfig is empty",
		"- --server-namespace=":           "--server-namespace is empty",
		restored:                          "is a folder",
		cut + " --data " + restored:       "nothing is restored",
		file + " --data " + s.DataDir:     "in use",
		file + " --data d --kubeconfig k": "pass one kind",
	} {
		if out, err := run(strings.Fields("restore " + args)...); err == nil || !strings.Contains(out, advice) {
			t.Errorf("restore %s: got %q, want %q", args, out, advice)
		}
	}
	conn := start(t, config{DataDir: restored, Insecure: true}).dial("")
	if records, incidents := must(query(conn, nil)), listIncidents(conn); len(records) != 3 || len(incidents) != 1 {
		t.Errorf("restored %d records and %d incidents", len(records), len(incidents))
	}
}

func TestStateFromALaterReleaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	db := must(bolt.Open(dir, bolt.Options{}))
	check(db.PutBlob("incidents", "f0", []byte{2}))
	check(db.Close())
	if out, err := run("--data", dir, "--listen", "127.0.0.1:0", "--insecure"); err == nil || !strings.Contains(out, "format 2") {
		t.Errorf("got %q", out)
	}
}
