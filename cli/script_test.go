package cli

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/files/bundle"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server"
)

// patience is how long a test waits on a starved machine.
const patience = 3 * time.Minute

// withTeardown stops the shared cluster, since testscript.Main does not return.
type withTeardown struct{ *testing.M }

func (m withTeardown) Run() int {
	defer stopLab()
	return m.M.Run()
}

func TestMain(m *testing.M) {
	run := func() { os.Exit(Main()) }
	testscript.Main(withTeardown{m}, map[string]func(){"churnctl": run, "kubectl-churn": run, "kubectl_complete-churn": run})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Setenv("HOME", home)
			env.Setenv("XDG_CACHE_HOME", filepath.Join(home, ".cache"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"fixture": cmdFixture, "profiles": cmdProfiles, "serve": cmdServe, "ship": cmdShip, "crowd": cmdCrowd(t), "lab": cmdLab,
			"exits": cmdExits, "json": cmdJSON, "await": cmdAwait, "leaks": cmdLeaks, "mode": cmdMode,
		},
	})
}

// fixture DIR loop|quiet [START [VERSION]]: START is an RFC 3339 time, or a duration before now.
func cmdFixture(ts *testscript.TestScript, _ bool, args []string) {
	args = append(args, []string{"", "", "2026-01-02T10:00:00Z", "v1"}[len(args):]...)
	start, err := time.Parse(time.RFC3339, args[2])
	if err != nil {
		ago, err := time.ParseDuration(args[2])
		ts.Check(err)
		start = time.Now().Add(-ago).Truncate(time.Second)
	}
	ts.Check(fixture{dir: ts.MkAbs(args[0]), looping: args[1] == "loop", start: start, version: args[3]}.write())
}

// profiles DIR START COUNT adds that many CPU profiles of the quiet operator to a fixture, back to back.
func cmdProfiles(ts *testscript.TestScript, _ bool, args []string) {
	start, err := time.Parse(time.RFC3339, args[1])
	ts.Check(err)
	count, err := strconv.Atoi(args[2])
	ts.Check(err)
	for i := range count / 2 {
		f := fixture{dir: ts.MkAbs(args[0]), start: start.Add(time.Duration(i) * window)}
		ts.Check(f.profiles(quietPod, "example.com/gadgets/controllers.(*GadgetReconciler)", 2))
	}
}

// serve runs a server with its data in ./data, and sets $SERVER.
func cmdServe(ts *testscript.TestScript, _ bool, _ []string) {
	log, logger := io.Pipe()
	cmd := server.Command(nil)
	cmd.SetArgs([]string{"--data", ts.MkAbs("data"), "--listen", "127.0.0.1:0", "--insecure", "--analysis-period", "1s", "--retention", "0", "--max-query-span", "0", "--max-request-rate", "0"})
	cmd.SetErr(logger)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- cmd.ExecuteContext(ctx); logger.Close() }()
	ts.Defer(func() {
		stop()
		ts.Check(<-done)
	})
	line, _ := bufio.NewReader(log).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, log) }()
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(line)
	if address == nil {
		ts.Fatalf("the server said %q", line)
	}
	ts.Setenv("SERVER", address[1])
}

// ship DIR [CLUSTER] sends files to $SERVER as an agent would: an import raises no incident and makes no target.
func cmdShip(ts *testscript.TestScript, _ bool, args []string) {
	conn, err := client.Dial(client.Options{Address: ts.Getenv("SERVER"), Insecure: true})
	ts.Check(err)
	defer conn.Close()
	uploader := client.NewUploader(context.Background(), conn, strings.Join(args, "-"), false)
	ts.Check(files.Read(context.Background(), []string{ts.MkAbs(args[0])}, nil, func(r *churnv1.Record) error {
		r.Cluster = strings.Join(args[1:], "")
		return uploader.Add(r)
	}))
	ts.Check(uploader.Close())
}

// exits CODE COMMAND... wants that exit code.
func cmdExits(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}

// await PATTERN COMMAND... repeats a command until its output matches.
func cmdAwait(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s", args[0])
		}
	}
}

// json PATH=WANT... checks the JSON on standard output, and json PATH>NAME sets
// a variable from it. A path is dotted, and its step len is a list's length.
func cmdJSON(ts *testscript.TestScript, _ bool, args []string) {
	for _, arg := range args {
		end := strings.IndexAny(arg, "=>")
		value := json.RawMessage(ts.ReadFile("stdout"))
		for step := range strings.SplitSeq(arg[:end], ".") {
			var list []json.RawMessage
			var object map[string]json.RawMessage
			if json.Unmarshal(value, &object) == nil {
				value = object[step]
				continue
			}
			ts.Check(json.Unmarshal(value, &list))
			if i, err := strconv.Atoi(step); err == nil && i < len(list) {
				value = list[i]
			} else if step == "len" {
				value = fmt.Append(nil, len(list))
			} else {
				ts.Fatalf("%s: a list of %d has no %s", arg, len(list), step)
			}
		}
		if got := strings.Trim(string(value), `"`); arg[end] == '>' {
			ts.Setenv(arg[end+1:], got)
		} else if got != arg[end+1:] {
			ts.Fatalf("%s is %s, want %s", arg[:end], got, arg[end+1:])
		}
	}
}

// leaks TEXT FILE... wants the text in each file, or with ! in none, however it is packed or encoded.
func cmdLeaks(ts *testscript.TestScript, neg bool, args []string) {
	plain := []byte(args[0])
	encoded := base64.StdEncoding.AppendEncode(nil, plain[:len(plain)/3*3])
	for _, name := range args[1:] {
		data := unpack(ts, []byte(ts.ReadFile(name)))
		if found := bytes.Contains(data, plain) || bytes.Contains(data, encoded); found == neg {
			ts.Fatalf("%s in %s: %v", plain, name, found)
		}
	}
}

func unpack(ts *testscript.TestScript, data []byte) []byte {
	readAll := func(r io.Reader, err error) []byte {
		ts.Check(err)
		data, err := io.ReadAll(r)
		ts.Check(err)
		return unpack(ts, data)
	}
	var all []byte
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return readAll(gzip.NewReader(bytes.NewReader(data)))
	case bytes.HasPrefix(data, []byte(bundle.Magic)):
		for r, err := range bundle.Records(bytes.NewReader(data)) {
			ts.Check(err)
			all = append(append(all, r.String()...), unpack(ts, r.GetProfile().GetPprof())...)
		}
		return all
	case bytes.HasPrefix(data, []byte("PK")):
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		ts.Check(err)
		for _, file := range archive.File {
			all = append(all, readAll(file.Open())...)
		}
		return all
	}
	return data
}

// mode OCTAL FILE wants those permissions.
func cmdMode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if got := fmt.Sprintf("%o", info.Mode().Perm()); got != args[0] {
		ts.Fatalf("%s has mode %s, want %s", args[1], got, args[0])
	}
}
