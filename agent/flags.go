package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/churnctl/churnctl/agent/internal/lead"
	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/ship"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/agent/internal/watch"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/kube"
)

const (
	scrapeRole = "scrape"
	watchRole  = "watch"
)

// daemonOptions are churn-agent's flags.
type daemonOptions struct {
	server                    client.Options
	kubeconfig, cluster, node string
	roles                     []string
	listen                    string
	spoolDir                  string
	spoolSize                 resource.QuantityValue
	hashKeyFile               string
	hashKeySecret             kube.ObjectFlag

	filter                       target.Filter
	schedule                     scrape.Schedule
	discovery, context           time.Duration
	noTrace, noLogs, portForward bool
	sampler                      bool
	certFile, keyFile, caFile    string
	tokenFile                    string
	tokenAccount, kubeletAccount kube.ObjectFlag

	lease           lead.Options
	maxWatches      int
	forbiddenAdvice string
	withheldGroups  []string
}

func (o *daemonOptions) addFlags(f *pflag.FlagSet) {
	o.server.AddFlags(f)
	f.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, else the pod's service account)")
	f.StringVar(&o.cluster, "cluster-name", "", "the cluster's `name`, put on every record")
	f.StringSliceVar(&o.roles, "roles", []string{scrapeRole, watchRole}, "what to do: scrape this node's pods, watch the cluster, or both")
	f.StringVar(&o.node, "node", os.Getenv("NODE_NAME"), "`name` of the node whose pods to scrape (default: $NODE_NAME)")
	f.StringVar(&o.listen, "listen", "", "`address` for /healthz, /readyz and /metrics (default: none)")
	f.StringVar(&o.spoolDir, "spool-dir", "", "`folder` that keeps records until the server has them (default: memory)")
	o.spoolSize.Quantity = *resource.NewQuantity(ship.DefaultMaxBytes, resource.BinarySI)
	f.Var(&o.spoolSize, "spool-size", "the most that the spool holds")
	f.StringVar(&o.hashKeyFile, "hash-key-file", "", "`file` with the secret key that credentials are hashed with, to keep hashes equal across agents and restarts (default: random)")
	f.Var(&o.hashKeySecret, "hash-key-secret",
		"`NAMESPACE/NAME` of a Secret with the watch role's key, unless --hash-key-file gives one")

	f.StringSliceVar(&o.filter.Namespaces, "namespaces", nil, "scrape only in these `namespaces`")
	f.StringSliceVar(&o.filter.ExcludeNamespaces, "exclude-namespaces", nil, "never scrape in these `namespaces`")
	f.Var(selectorFlag{&o.filter.NamespaceSelector}, "namespace-selector", "scrape only in namespaces with these labels")
	f.Var(selectorFlag{&o.filter.Selector}, "selector", "scrape exactly the pods with these labels, in place of finding operators")
	f.Var(selectorFlag{&o.filter.ExcludeSelector}, "exclude-selector", "never scrape pods with these labels")

	for _, d := range o.durations() {
		f.DurationVar(d.value, d.name, d.usual, d.usage)
	}
	f.BoolVar(&o.noTrace, "no-trace", false, "take no execution traces")
	f.BoolVar(&o.sampler, "sampler", false, "sample through the kernel where pprof is absent or refuses; takes root, the node's PID namespace, PERFMON, SYS_PTRACE and IPC_LOCK")
	f.BoolVar(&o.noLogs, "no-logs", false, "read no logs")
	f.BoolVar(&o.portForward, "port-forward", false, "use port-forward for ports that the pod's IP does not reach")
	f.StringVar(&o.certFile, "scrape-cert-file", "", "client certificate `file` for pods that ask for one")
	f.StringVar(&o.keyFile, "scrape-key-file", "", "key `file` of --scrape-cert-file")
	f.StringVar(&o.caFile, "scrape-ca-file", "", "`file` of authorities that must have signed pods' certificates (default: any certificate)")
	f.Var(&o.tokenAccount, "metrics-service-account",
		"`NAMESPACE/NAME` of an account that may only get /metrics, whose tokens go to guarded metrics")
	f.StringVar(&o.tokenFile, "metrics-token-file", "", "`file` with such a token, in place of --metrics-service-account")
	f.Var(&o.kubeletAccount, "kubelet-service-account",
		"`NAMESPACE/NAME` of an account that may get nodes/metrics, whose tokens go only to the kubelet "+
			"(default: the metrics token)")

	f.StringVar(&o.lease.Namespace, "lease-namespace", os.Getenv("POD_NAMESPACE"), "`namespace` of the Lease that picks the one watching agent (default: $POD_NAMESPACE)")
	f.StringVar(&o.lease.Name, "lease-name", "churn-watch", "`name` of that Lease")
	f.IntVar(&o.maxWatches, "max-watches", watch.DefaultMaxWatches, "the most resources to watch")
	f.StringVar(&o.forbiddenAdvice, "forbidden-advice", "", "`text` that reports give when an API group may not be watched, such as the command that grants it")
	f.StringSliceVar(&o.withheldGroups, "withheld-groups", nil,
		"API `groups` that are unwatched on purpose, and raise no alert")
}

type durationFlag struct {
	value        *time.Duration
	name         string
	usual, least time.Duration
	usage        string
}

func (o *daemonOptions) durations() []durationFlag {
	const brief = 50 * time.Millisecond
	return []durationFlag{
		{&o.schedule.Metrics, "metrics-interval", 15 * time.Second, brief, "time between scrapes of a target's metrics"},
		{&o.schedule.Profile, "profile-interval", 5 * time.Minute, brief, "mean time between a target's routine profiles"},
		{&o.schedule.ProfileLength, "profile-duration", 5 * time.Second, time.Second, "length of a routine CPU profile"},
		{&o.schedule.BurstLength, "burst-duration", 20 * time.Second, time.Second, "length of the burst that a busy target gets"},
		{&o.schedule.Cooldown, "burst-cooldown", 10 * time.Minute, 0, "least time between a target's bursts"},
		{&o.discovery, "discovery-interval", time.Minute, brief, "time between readings of Leases and webhooks"},
		{&o.context, "context-interval", 5 * time.Minute, brief, "time between sendings of the targets' Pods, owners and limits"},
		{&o.lease.Duration, "lease-duration", lead.DefaultDuration, time.Second, "how long a silent watching agent keeps the Lease"},
	}
}

func (o *daemonOptions) has(role string) bool { return slices.Contains(o.roles, role) }

func (o *daemonOptions) check() error {
	for _, d := range o.durations() {
		if *d.value < d.least {
			return fmt.Errorf("--%s %s is too short: give at least %s", d.name, *d.value, d.least)
		}
	}
	for _, role := range o.roles {
		if role != scrapeRole && role != watchRole {
			return fmt.Errorf("--roles has no role %q: give scrape, watch or both", role)
		}
	}
	for _, namespace := range slices.Concat(o.filter.Namespaces, o.filter.ExcludeNamespaces) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q is not a namespace's name: give exact names with commas between, or use --namespace-selector", namespace)
		}
	}
	switch {
	case o.server.Address == "":
		return errors.New("no server to send to: give --server HOST:PORT")
	case !utf8.ValidString(o.cluster + o.node):
		return errors.New("--cluster-name and --node must be UTF-8, or no record could be encoded")
	case len(o.roles) == 0:
		return errors.New("--roles is empty: give scrape, watch or both")
	case o.has(scrapeRole) && o.node == "":
		return errors.New("the scrape role needs its node's name: give --node or set NODE_NAME, or run with --roles watch")
	case o.has(watchRole) && o.lease.Namespace == "":
		return errors.New("the watch role needs a namespace for its Lease: give --lease-namespace or set POD_NAMESPACE, or run with --roles scrape")
	case o.sampler && !o.has(scrapeRole):
		return errors.New("--sampler belongs to the scrape role: add that to --roles")
	case o.spoolSize.Value() <= 0:
		return errors.New("--spool-size must be positive, such as 256Mi")
	case o.maxWatches <= 0:
		return errors.New("--max-watches must be positive")
	case o.tokenAccount.Given() && o.tokenFile != "":
		return errors.New("give --metrics-service-account or --metrics-token-file, not both")
	}
	return nil
}

// selectorFlag leaves its selector nil when it is given no labels.
type selectorFlag struct{ selector *labels.Selector }

func (selectorFlag) Type() string { return "selector" }

func (f selectorFlag) String() string {
	if *f.selector == nil {
		return ""
	}
	return (*f.selector).String()
}

func (f selectorFlag) Set(s string) error {
	selector, err := labels.Parse(s)
	if err != nil || selector.Empty() {
		return err
	}
	// A repeated flag must not silently replace the first.
	if *f.selector != nil {
		return errors.New("it may be given once: put commas between the labels")
	}
	*f.selector = selector
	return nil
}
