package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/churnctl/churnctl/agent"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/files"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Emit takes a record, and owns it.
type Emit = func(*churnv1.Record) error

// Source is one thing to read: files, a live capture, both at once, or a server's history.
type Source struct {
	// Resolution is how much of its records a server must send.
	Resolution Resolution
	// Discard says that a live capture need not be kept.
	Discard bool

	arguments
	flags    *Flags
	subjects []inventory.Key
	live     bool
	history  *history
	kept     string
	// everyCluster says that --cluster-name does not narrow the files.
	everyCluster bool
	// local is the process that is captured beside the cluster, if any.
	local agent.Local
}

// Resolve decides what the arguments and flags name, and refuses a flag that
// does not apply to it. It reads nothing yet.
func (f *Flags) Resolve(args []string) (*Source, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	s, err := f.parse(args, f.local)
	if err != nil {
		return nil, err
	}
	return s, f.refuseIdle(s)
}

// Files is Resolve for a command that reads only files, and has other uses for the server's flags.
func (f *Flags) Files(paths []string) (*Source, error) {
	for _, path := range paths {
		if _, err := os.Lstat(path); err != nil && path != "-" {
			return nil, pathError(path, err)
		}
	}
	return &Source{flags: f, arguments: arguments{paths: paths}, everyCluster: true}, f.validate()
}

func (f *Flags) parse(args []string, local agent.Local) (*Source, error) {
	named, err := classify(args, f.Namespace() != "" || f.allNamespaces)
	if err != nil {
		return nil, err
	}
	s := &Source{flags: f, arguments: named, local: local}
	namesPods, podPort := len(s.workloads)+len(s.objects) > 0 || f.selector != "", f.firstGiven("pprof-port", "metrics-port")
	switch {
	case len(s.objects) > 0 && f.namesServer():
		return nil, fmt.Errorf("%s: no such file or folder, and a server's history is read by workload: "+
			"name one, or see what changed with `churnctl top --by object`", s.objects[0])
	case len(s.objects) > 0 && f.selector != "":
		return nil, fmt.Errorf("-l chooses pods, and %s leads to its own writers: pass one of them", s.objects[0])
	case local.Given() && !namesPods && podPort != "":
		return nil, fmt.Errorf("--%s is for a pod, and none is named: put a local process's port in its URL", podPort)
	case len(s.paths) > 0:
		s.live = s.namesSubjects()
	case f.namesServer():
		s.history, err = f.newHistory()
	default:
		s.live = true
	}
	return s, err
}

// refuseIdle fails on a flag that none of the sources would obey.
func (f *Flags) refuseIdle(sources ...*Source) error {
	live := slices.ContainsFunc(sources, (*Source).IsLive)
	remote := slices.ContainsFunc(sources, (*Source).isServer)
	what := "files"
	switch {
	case remote:
		what = "a server's history"
	case live:
		what = "a live capture"
	}
	for _, flag := range f.given(Live, Server, Kubeconfig) {
		switch group := GroupOf(flag); {
		case group == Live && !live:
			return fmt.Errorf("--%s is for a live capture, and does not apply to %s: drop it", flag.Name, what)
		case flag.Name == "cluster-name" && !live:
		case group == Server && !remote && flag.Name == "server":
			return errors.New("--server reads a server's history, and does not apply to files: drop it, or load them into the server with `churnctl import`")
		case group == Server && !remote && flag.Name == "insecure" && live:
			return errors.New("--insecure is for churn-server: add --server, or for the API server's certificate pass --insecure-skip-tls-verify")
		case group == Server && !remote:
			return fmt.Errorf("--%s is for a server's history, and does not apply to %s: drop it", flag.Name, what)
		case group == Kubeconfig && !live && !remote:
			return fmt.Errorf("--%s is for reaching a cluster, and does not apply to files: drop it", flag.Name)
		}
	}
	if remote {
		return f.checkServer(live)
	}
	return nil
}

// IsLive tells whether reading captures from a cluster.
func (s *Source) IsLive() bool { return s.live }

// isServer tells whether reading queries a server.
func (s *Source) isServer() bool { return s.history != nil }

// Narrowed tells whether the user asked about some pods or objects only.
func (s *Source) Narrowed() bool {
	return s.namesSubjects() || s.flags.Namespace() != "" || s.flags.selector != ""
}

// namesSubjects tells whether the user named a workload, an object or a local process.
func (s *Source) namesSubjects() bool { return len(s.workloads)+len(s.objects) > 0 || s.local.Given() }

// Paths returns the files and folders that are read.
func (s *Source) Paths() []string { return s.paths }

// Kept returns the file in which Read kept a live capture, or "".
func (s *Source) Kept() string { return s.kept }

// Read hands every record to emit, in no particular order.
func (s *Source) Read(ctx context.Context, emit Emit) error {
	switch {
	case s.live:
		return s.readLive(ctx, emit)
	case s.history != nil:
		return s.readHistory(ctx, emit)
	}
	return s.readFiles(ctx, emit)
}

func (s *Source) readFiles(ctx context.Context, emit Emit) error {
	n := s.flags.newNarrower(emit)
	n.podsOptional = s.live // The scope is then the capture's.
	wanted, found := s.flags.cluster, false
	if s.everyCluster {
		wanted = ""
	}
	err := files.Read(ctx, s.paths, s.flags.env.Stdin, func(r *churnv1.Record) error {
		// Loose files beside a bundle don't tell their cluster.
		if wanted != "" && r.GetCluster() != "" && r.GetCluster() != wanted {
			return nil
		}
		found = found || r.GetCluster() == wanted
		return n.add(r)
	})
	if err != nil {
		return err
	}
	if wanted != "" && !found {
		return fmt.Errorf("the files hold nothing of a cluster named %s: change --cluster-name, or drop it", wanted)
	}
	return n.finish()
}

// Again returns arguments that name, after Read, the same records.
func (s *Source) Again() []string {
	f := s.flags
	switch {
	case s.kept != "":
		return []string{s.kept}
	case s.live:
		return slices.Concat(s.paths, s.workloadWords(), s.objectWords(), words(f.given(Scope, Live, Kubeconfig)))
	case s.history != nil:
		return slices.Concat(s.workloadWords(), words(f.given(Scope)), f.ServerWords(), s.history.words())
	}
	return slices.Concat(s.paths, words(f.given(Scope, Server)))
}

// Public describes the source to strangers: without paths, addresses and
// credentials, and if anonymous without names.
func (s *Source) Public(anonymous bool) []string {
	var out []string
	if len(s.paths) > 0 {
		out = append(out, "FILES")
	}
	if !anonymous {
		out = slices.Concat(out, s.workloadWords(), s.objectWords(), words(s.flags.given(Scope)))
	} else if len(s.workloads) > 0 {
		out = append(out, "WORKLOAD")
	} else if len(s.objects) > 0 {
		out = append(out, "KIND/NAME")
	}
	if s.history != nil {
		return append(out, s.history.words()...)
	}
	for _, flag := range s.flags.given(Live) {
		if placeholder, _ := pflag.UnquoteUsage(flag); slices.Contains(localFlags, flag.Name) {
			out = append(out, "--"+flag.Name, strings.ToUpper(placeholder))
		}
	}
	private := append([]string{"metrics-token-file", "scrape-cert-file", "scrape-key-file"}, localFlags...)
	return append(out, words(s.flags.given(Live), private...)...)
}

func (s *Source) workloadWords() []string {
	var out []string
	for _, w := range s.workloads {
		out = append(out, strings.ToLower(w.Kind)+"/"+w.Name)
	}
	return out
}

func (s *Source) objectWords() []string {
	var out []string
	for _, o := range s.objects {
		out = append(out, o.String())
	}
	return out
}
