// Command lab starts a control plane on loopback, runs an operator with a fault
// on it, and analyses that live with a freshly built churnctl.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"k8s.io/klog/v2"

	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

const usage = `Usage:
  go run ./lab [flags] [SCENARIO] [-- CHURNCTL FLAGS]   start a scenario and analyse it live
  go run ./lab [flags] up [SCENARIO]                    start it and stay up until Ctrl-C
  go run ./lab list                                     list the scenarios

The default scenario is unstable-order.

Flags:
`

var (
	replicas = flag.Int("replicas", 1, "replicas of the operator; more than one elect a leader")
	duration = flag.Duration("duration", 10*time.Second, "length of the capture")
	record   = flag.String("record", "", "write a bundle to this `file` instead of analysing")
	trimpath = flag.Bool("trimpath", false, "keep this machine's paths out of that bundle; compiles every dependency again")
)

func main() {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // The kubelet logs each port-forward that is cut.
	flag.Usage = func() {
		fmt.Fprint(flag.CommandLine.Output(), usage)
		flag.PrintDefaults()
	}
	own, passed := os.Args[1:], []string(nil)
	if i := slices.Index(own, "--"); i >= 0 {
		own, passed = own[:i], own[i+1:]
	}
	// Flags may come before, between and after the words.
	var words []string
	for _ = flag.CommandLine.Parse(own); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) {
		words = append(words, flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, words, passed)
	stop()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && err.Error() == exit.Error() {
		os.Exit(exit.ExitCode()) // churnctl has said why.
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, words, churnctlFlags []string) error {
	if slices.Equal(words, []string{"list"}) {
		return list()
	}
	stayUp := len(words) > 0 && words[0] == "up"
	if stayUp {
		words = words[1:]
	}
	if len(words) > 1 {
		return errors.New("give one scenario; flags for churnctl go after --")
	}
	name := append(words, "unstable-order")[0]
	s, ok := scenario.Find(name)
	if !ok {
		return fmt.Errorf("no scenario %q; see: go run ./lab list", name)
	}

	progress("building churnctl and the operator (some minutes the first time)")
	dir, err := os.MkdirTemp("", "churn-lab-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	churnctl, err := scenario.Build(ctx, dir, "churnctl", "cmd/churnctl")
	if err != nil {
		return err
	}
	var buildFlags []string
	if *trimpath {
		buildFlags = []string{"-trimpath"}
	}
	operator, err := scenario.BuildOperator(ctx, dir, buildFlags...)
	if err != nil {
		return err
	}

	progress("starting etcd and kube-apiserver")
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()
	lab, err := scenario.Install(ctx, c, operator)
	if err != nil {
		return err
	}
	progress(s.Name + ": " + s.About)
	options := scenario.Options{Namespace: "lab", Replicas: *replicas, Window: *duration, Patience: 15 * time.Second}
	if stayUp {
		options.Window = 2 * time.Minute
	}
	running, err := lab.Start(ctx, s.Name, options)
	if err != nil {
		return err
	}
	if stayUp {
		fmt.Printf("\nexport KUBECONFIG=%s\n%s analyze -n %s deploy/%s\n\n", c.Kubeconfig(), churnctl, running.Namespace, scenario.Operator)
		progress("running; Ctrl-C stops it and removes everything")
		<-ctx.Done()
		return running.Stop()
	}
	err = analyse(ctx, churnctl, c.Kubeconfig(), slices.Concat([]string{"-n", running.Namespace}, running.Workloads(), churnctlFlags))
	if err == nil && *record != "" && *trimpath {
		err = trimMappings(context.WithoutCancel(ctx), *record)
	}
	return errors.Join(err, running.Stop())
}

func analyse(ctx context.Context, churnctl, kubeconfig string, args []string) error {
	command := []string{"analyze"}
	if *record != "" {
		command = []string{"record", "--out", *record}
	}
	cmd := exec.Command(churnctl, slices.Concat(command, []string{"--duration", duration.String()}, args)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	progress("churnctl " + strings.Join(cmd.Args[1:], " "))
	p, err := cluster.StartProcess(cmd)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { p.Signal(os.Interrupt) })()
	return p.Wait()
}

func list() error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, s := range scenario.All() {
		if s.LooksLike == "" {
			fmt.Fprintf(w, "%s\tfault\t%s\n", s.Name, s.About)
		} else {
			fmt.Fprintf(w, "  %s\thealthy\t%s\n", s.Name, s.About)
		}
	}
	return w.Flush()
}

func progress(message string) { fmt.Fprintln(os.Stderr, "lab:", message) }
