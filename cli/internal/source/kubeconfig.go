package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl knows
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/churnctl/churnctl/internal/version"
)

// kubeconfig holds kubectl's connection flags.
type kubeconfig struct {
	path      string
	overrides clientcmd.ConfigOverrides
}

func (k *kubeconfig) addFlags(set *pflag.FlagSet) {
	set.StringVar(&k.path, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.LongName = "kube-server"
	names.ContextOverrideFlags.Namespace.LongName = "" // -n applies to files too
	clientcmd.BindOverrideFlags(&k.overrides, set, names)
}

// Cluster is the cluster that the kubeconfig selects.
type Cluster struct {
	Config *rest.Config
	Name   string
	// Namespace is -n's, else the context's.
	Namespace string
}

func (k *kubeconfig) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = k.path, false
	rules.MigrationRules = nil // they would write to the user's home
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &k.overrides)
}

// Cluster loads the kubeconfig. It does not connect.
func (f *Flags) Cluster() (*Cluster, error) {
	k := &f.kube
	loader := k.loader()
	raw, err := loader.RawConfig()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the kubeconfig %s does not exist: check --kubeconfig", k.path)
	case err != nil:
		return nil, fmt.Errorf("%w; repair the file, or name another with --kubeconfig", err)
	}
	config, err := loader.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && len(raw.Contexts) > 0:
		return nil, errors.New("the kubeconfig selects no cluster: pass --context, or run `kubectl config use-context NAME`")
	case clientcmd.IsEmptyConfig(err):
		sought := cmp.Or(k.path, strings.Join(loader.ConfigAccess().GetLoadingPrecedence(), ", "))
		return nil, fmt.Errorf("no kubeconfig names a cluster (looked in %s): pass --kubeconfig or set KUBECONFIG; saved files and --server need none", sought)
	case err != nil:
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w; see `kubectl config get-contexts`", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w; pass -n", err)
	}
	config.UserAgent = "churnctl/" + version.String()
	// Watching every resource would earn a warning for each deprecated one.
	config.WarningHandler = rest.NoWarnings{}

	name := k.overrides.Context.Cluster
	if context := raw.Contexts[cmp.Or(k.overrides.CurrentContext, raw.CurrentContext)]; context != nil && k.overrides.ClusterInfo.Server == "" {
		name = cmp.Or(name, context.Cluster)
	}
	return &Cluster{Config: config, Name: name, Namespace: namespace}, nil
}

// Contexts returns the names of the kubeconfig's contexts, in no order.
func (f *Flags) Contexts() []string {
	raw, _ := f.kube.loader().RawConfig()
	var names []string
	for name := range raw.Contexts {
		names = append(names, name)
	}
	return names
}
