// Package source turns a command's arguments into records. Files, a live
// cluster and a server's history are all read through [Source.Read].
package source

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/churnctl/churnctl/agent"
	"github.com/churnctl/churnctl/cli/internal/interrupt"
	"github.com/churnctl/churnctl/internal/client"
)

// Env is what a source needs of the process.
type Env struct {
	Stdin io.Reader
	// Progress takes one line for the user. The line may hold text from a cluster.
	Progress   func(string)
	Now        func() time.Time
	CacheDir   func() (string, error)
	Interrupts *interrupt.Handler
}

// Group is a set of flags that apply together. Its value is its heading in the help.
type Group string

// The groups, in the order of the help.
const (
	Scope      Group = "Scope"
	Live       Group = "Live capture"
	Server     Group = "Server"
	Kubeconfig Group = "Kubeconfig"
)

// localFlags name an operator that runs as a local process.
var localFlags = []string{"pprof-url", "metrics-url", "log-file"}

const groupAnnotation = "churnctl.io/group"

// GroupOf returns a flag's group, or "" for a command's own flag.
func GroupOf(flag *pflag.Flag) Group {
	return Group(strings.Join(flag.Annotations[groupAnnotation], ""))
}

// Flags holds the flags that choose a source.
type Flags struct {
	env *Env
	set *pflag.FlagSet

	kube          kubeconfig
	allNamespaces bool
	selector      string

	live  agent.CaptureOptions
	local agent.Local

	server          client.Options
	serverNamespace string
	discovered      *client.Options
	cluster         string
	since, until    string
	incident        string
}

// NewFlags registers every flag that chooses a source, but for the named ones and the named groups.
func NewFlags(env *Env, set *pflag.FlagSet, without ...string) *Flags {
	f := &Flags{env: env, set: set}
	add := func(group Group, define func(*pflag.FlagSet)) {
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		own.SortFlags = false
		define(own)
		own.VisitAll(func(flag *pflag.Flag) {
			if !slices.Contains(without, flag.Name) && !slices.Contains(without, string(group)) {
				set.AddFlag(flag)
				_ = set.SetAnnotation(flag.Name, groupAnnotation, []string{string(group)})
			}
		})
	}
	add(Scope, f.addScope)
	add(Live, f.addLive)
	add(Server, f.addServer)
	add(Kubeconfig, f.kube.addFlags)
	return f
}

func (f *Flags) addScope(set *pflag.FlagSet) {
	set.StringVarP(&f.kube.overrides.Context.Namespace, "namespace", "n", "", "only pods in this `namespace` (default: the kubeconfig's when live, else all)")
	set.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "pods in every namespace")
	set.StringVarP(&f.selector, "selector", "l", "", "only pods that match this label `selector`")
}

func (f *Flags) addLive(set *pflag.FlagSet) {
	set.DurationVar(&f.live.Duration, "duration", 30*time.Second, "how long to capture")
	set.DurationVar(&f.live.Wait, "wait", 0, "watch cheaply for up to this long, and capture when churn begins")
	set.BoolVar(&f.live.NoTrace, "no-trace", false, "take no execution trace")
	set.IntVar(&f.live.PprofPort, "pprof-port", 0, "the pod's pprof `port` (default: found in its spec)")
	set.IntVar(&f.live.MetricsPort, "metrics-port", 0, "the pod's metrics `port` (default: found in its spec)")
	set.StringVar(&f.local.PprofURL, "pprof-url", "", "`URL` of the pprof of an operator that runs as a local process, such as http://localhost:6060")
	set.StringVar(&f.local.MetricsURL, "metrics-url", "", "`URL` of that process's metrics, such as http://localhost:8080/metrics")
	set.StringVar(&f.local.LogFile, "log-file", "", "`file` to which that process logs")
	set.StringVar(&f.live.MetricsTokenFile, "metrics-token-file", "", "`file` with a token for guarded metrics; yours is never sent to a pod")
	set.StringVar(&f.live.ScrapeCertFile, "scrape-cert-file", "", "`file` with a client certificate for pods that ask for one")
	set.StringVar(&f.live.ScrapeKeyFile, "scrape-key-file", "", "`file` with the key of --scrape-cert-file")
}

func (f *Flags) addServer(set *pflag.FlagSet) {
	set.StringVar(&f.since, "since", "", "start of the history to read: a duration such as 12h or 7d, "+
		"a `time` of day such as 03:15 (local) or 03:15Z, or an RFC 3339 time")
	set.StringVar(&f.until, "until", "", "end of the history to read: a duration or a `time` (default: now)")
	set.StringVar(&f.incident, "incident", "", "read the evidence kept for the incident with this `fingerprint`")
	set.StringVar(&f.cluster, "cluster-name", "", "only the cluster with this `name`, where a server or the files hold several")
	set.StringVar(&f.serverNamespace, "server-namespace", "", "`namespace` of the chart's server, when there is no --server (default: churnctl)")
	f.server.AddFlags(set)
}

// Namespace returns the value of -n.
func (f *Flags) Namespace() string { return f.kube.overrides.Context.Namespace }

// ClusterName returns the value of --cluster-name.
func (f *Flags) ClusterName() string { return f.cluster }

// given returns the flags of some groups that the user set.
func (f *Flags) given(groups ...Group) []*pflag.Flag {
	var flags []*pflag.Flag
	f.set.Visit(func(flag *pflag.Flag) {
		if slices.Contains(groups, GroupOf(flag)) {
			flags = append(flags, flag)
		}
	})
	return flags
}

// firstGiven returns the first of the named flags that the user set, or "".
func (f *Flags) firstGiven(names ...string) string {
	if i := slices.IndexFunc(names, f.set.Changed); i >= 0 {
		return names[i]
	}
	return ""
}

// validate checks the values that need no source to be judged.
func (f *Flags) validate() error {
	// An empty value is a script's unset variable, and would widen the scope or change the source.
	for _, name := range append([]string{"namespace", "selector", "server", "server-namespace", "since", "until", "incident", "cluster-name"}, localFlags...) {
		if f.set.Changed(name) && strings.TrimSpace(f.set.Lookup(name).Value.String()) == "" {
			return fmt.Errorf("--%s is empty: give it a value, or drop it", name)
		}
	}
	if ns := f.Namespace(); ns != "" && len(validation.IsDNS1123Label(ns)) > 0 {
		return fmt.Errorf("-n %q is not a namespace's name: name one, or pass -A for all", ns)
	}
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("-l %q is not a label selector such as app=my-operator: %w", f.selector, err)
	}
	switch {
	case f.allNamespaces && f.Namespace() != "":
		return errors.New("-n and -A contradict each other: pass one of them")
	case f.live.Duration < time.Second:
		return fmt.Errorf("--duration %s is too short for a profile: pass 1s or more", f.live.Duration)
	case f.live.Wait < 0:
		return fmt.Errorf("--wait %s is negative: pass a duration such as 2h", f.live.Wait)
	case (f.live.ScrapeCertFile == "") != (f.live.ScrapeKeyFile == ""):
		return errors.New("--scrape-cert-file and --scrape-key-file go together: pass both")
	}
	return errors.Join(f.checkPort("pprof-port", f.live.PprofPort), f.checkPort("metrics-port", f.live.MetricsPort))
}

func (f *Flags) checkPort(name string, port int) error {
	if f.set.Changed(name) && len(validation.IsValidPortNum(port)) > 0 {
		return fmt.Errorf("--%s %d is not a port: pass a number from 1 to 65535", name, port)
	}
	return nil
}

// words spells flags as a command line, but for those that hold a credential.
func words(flags []*pflag.Flag, except ...string) []string {
	var out []string
	for _, flag := range flags {
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand
		}
		list, isList := flag.Value.(pflag.SliceValue)
		switch value := flag.Value.String(); {
		case flag.Name == "token" || flag.Name == "password" || slices.Contains(except, flag.Name):
		case isList:
			for _, item := range list.GetSlice() {
				out = append(out, name, item)
			}
		case flag.NoOptDefVal == "":
			out = append(out, name, value)
		case value == flag.NoOptDefVal:
			out = append(out, name)
		}
	}
	return out
}
