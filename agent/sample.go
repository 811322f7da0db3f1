package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/churnctl/churnctl/agent/internal/container"
	"github.com/churnctl/churnctl/agent/internal/sampler"
	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/version"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// samplePiece keeps each profile of a long run within the sampler's bounds.
const samplePiece = 10 * time.Second

type sampleOptions struct {
	namespace, pod, container string
	containerID, hostRoot     string
	duration                  time.Duration
	routine                   bool
	output                    string
}

func sampleCommand() *cobra.Command {
	var o sampleOptions
	cmd := &cobra.Command{
		Use:   "sample -n NAMESPACE POD --out FILE",
		Short: "Sample one pod on this node, and write a bundle",
		Long: `sample takes CPU profiles of a Go program that serves no pprof, without stopping
or changing it. Run it as root on the pod's node, in the node's PID namespace, as
kubectl debug node does. It needs neither a server nor the Kubernetes API.

Give the bundle to churnctl analyze, with a capture of the same period.`,
		Example: `  churn-agent sample -n tigera-operator tigera-operator-7d5c9-x2x4q --out sampled.churn
  churnctl analyze live.churn sampled.churn`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one pod; see churn-agent sample --help")
			}
			o.pod = strings.TrimPrefix(args[0], "pod/")
			return o.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f := cmd.Flags()
	f.StringVarP(&o.namespace, "namespace", "n", "", "the pod's `namespace`")
	f.StringVarP(&o.container, "container", "c", "", "the container's `name` (default: the only one that runs)")
	f.StringVar(&o.containerID, "container-id", "", "the container's `ID`, in place of looking it up in the node's /var/log/containers; takes --container")
	f.StringVar(&o.hostRoot, "host-root", "", "`folder` at which the node's files are mounted (default: /host if there is one, else /)")
	f.DurationVar(&o.duration, "duration", 30*time.Second, "how long to sample")
	f.BoolVar(&o.routine, "routine", false, "sample at the routine rate, which costs the pod less and is too low to tell one write from another")
	f.StringVar(&o.output, "out", "", "the new bundle's `file`, or - for standard output")
	return cmd
}

func (o *sampleOptions) run(ctx context.Context, stdout, stderr io.Writer) error {
	file, isFile := stdout.(*os.File)
	switch {
	case o.namespace == "":
		return errors.New("give the pod's namespace with -n")
	case o.output == "":
		return errors.New("give the bundle's file with --out, or --out - for standard output")
	case o.output == "-" && isFile && term.IsTerminal(int(file.Fd())):
		return errors.New("a terminal would garble the bundle: pipe it to churnctl record - --out FILE, and run kubectl debug without -t")
	case o.duration < time.Second:
		return fmt.Errorf("--duration %s is too short: give at least 1s", o.duration)
	case o.containerID != "" && o.container == "":
		return errors.New("--container-id takes --container: the name is what joins the bundle with a capture")
	}
	if err := o.findContainer(); err != nil {
		return err
	}
	if o.output == "-" {
		_, err := o.sample(ctx, stdout, stderr)
		return err
	}
	out, err := os.OpenFile(o.output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return fmt.Errorf("%w: give --out a new file in a folder that exists", err)
	}
	written, err := o.sample(ctx, out, stderr)
	if err = errors.Join(err, out.Close()); !written {
		_ = os.Remove(o.output)
	}
	return err
}

// findContainer settles the container's name and ID.
func (o *sampleOptions) findContainer() error {
	if o.containerID != "" {
		return nil
	}
	if _, err := os.Stat("/host/var/log"); err == nil {
		o.hostRoot = cmp.Or(o.hostRoot, "/host")
	}
	known, err := container.IDs(cmp.Or(o.hostRoot, "/"), o.namespace, o.pod)
	switch {
	case err != nil:
		return fmt.Errorf("the node's containers cannot be listed (%w): run as root and give --host-root, or give --container and --container-id", err)
	case len(known) == 0:
		return fmt.Errorf("this node has no pod %s/%s: kubectl get pod -o wide shows its node", o.namespace, o.pod)
	case o.container != "" && known[o.container] == nil:
		return fmt.Errorf("the pod has no container %q: give --container one of %s", o.container, sortedNames(known))
	}
	running := map[string][]string{}
	for name, ids := range known {
		if ids = slices.DeleteFunc(ids, stopped); len(ids) > 0 && cmp.Or(o.container, name) == name {
			running[name] = ids
		}
	}
	if len(running) > 1 {
		return fmt.Errorf("the pod runs several containers: give --container one of %s", sortedNames(running))
	}
	for name, ids := range running {
		o.container, o.containerID = name, ids[0]
		return nil
	}
	return container.ErrNoProcess
}

func sortedNames(ids map[string][]string) string {
	return strings.Join(slices.Sorted(maps.Keys(ids)), ", ")
}

func stopped(id string) bool {
	processes, _ := container.Processes(container.Proc, id)
	for _, p := range processes {
		p.Close()
	}
	return len(processes) == 0
}

// sample writes nothing unless it gets a profile. After that, whatever goes wrong, it leaves a whole bundle.
func (o *sampleOptions) sample(ctx context.Context, out, progress io.Writer) (written bool, err error) {
	fmt.Fprintf(progress, "Sampling %s/%s for %s.\n", o.namespace, o.pod, o.duration)
	s, target := sampler.New(), &churnv1.Target{Namespace: o.namespace, Pod: o.pod, Container: o.container}
	var w *bundle.Writer
	samples := 0
	for left := o.duration; left > 0 && err == nil && (w == nil || ctx.Err() == nil); left -= samplePiece {
		var r *sampler.Result
		if r, err = s.Profile(ctx, sampler.Request{ContainerID: o.containerID, Duration: min(left, samplePiece), Burst: !o.routine}); err != nil {
			break
		}
		if w == nil {
			w = bundle.NewWriter(out, bundle.Manifest{Tool: "churn-agent " + version.String()})
		}
		for _, record := range sampledRecords(r) {
			record.Target = target
			err = cmp.Or(err, w.Add(record))
		}
		for _, g := range r.Gaps {
			fmt.Fprintln(progress, strings.TrimSpace("Note: "+g.Reason+". "+g.Advice))
		}
		if samples += r.Samples; r.Ended {
			break
		}
	}
	if w == nil {
		return false, err
	}
	if err = cmp.Or(err, w.Close()); err == nil {
		fmt.Fprintf(progress, "Wrote %d samples. Give the bundle to churnctl analyze, with a capture of the same period.\n", samples)
	}
	return true, err
}
