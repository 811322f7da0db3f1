package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/kube"
)

// completionTime is as long as a person waits after pressing Tab.
const completionTime = 3 * time.Second

func newCompletion(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for bash, zsh, fish or powershell",
		Long: `Print the script that completes commands, flags, causes, namespaces and workloads.

churnctl is also a kubectl plugin, when it is on PATH under the name kubectl-churn.
kubectl's own completion covers it once it is there as kubectl_complete-churn too.`,
		Example: `  # In ~/.bashrc
  source <(churnctl completion bash)

  # As kubectl churn, with completion
  cd "$(dirname "$(command -v churnctl)")" &&
    ln -s churnctl kubectl-churn &&
    ln -s churnctl kubectl_complete-churn`,
		Args:      wantArgs(1, 1),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return root.GenZshCompletion(a.stdout)
			case "fish":
				return root.GenFishCompletion(a.stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(a.stdout)
			}
			return fmt.Errorf("there is no completion for %q: name one of %s", args[0], strings.Join(cmd.ValidArgs, ", "))
		},
	}
}

// addSourceFlags gives a command the flags that choose a source, and their completion.
func (a *app) addSourceFlags(cmd *cobra.Command, without ...string) *source.Flags {
	flags := source.NewFlags(&a.Env, cmd.Flags(), without...)
	namespaces := func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return listNames(cmd.Context(), flags, "Namespace"), cobra.ShellCompDirectiveNoFileComp
	}
	completeFlag(cmd, "namespace", namespaces)
	completeFlag(cmd, "server-namespace", namespaces)
	completeFlag(cmd, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return slices.Sorted(slices.Values(flags.Contexts())), cobra.ShellCompDirectiveNoFileComp
	})
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return completeSource(cmd.Context(), flags, typed)
		}
	}
	return flags
}

// completeFlag does nothing for a flag that the command lacks.
func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete)
}

// completeSource offers a workload's type, then its names. Where neither fits, the shell offers files.
func completeSource(ctx context.Context, flags *source.Flags, typed string) ([]string, cobra.ShellCompDirective) {
	var offers []string
	kind, _, hasKind := strings.Cut(typed, "/")
	if !hasKind {
		for _, kind := range []string{"deploy/", "statefulset/", "daemonset/", "pod/"} {
			// Offering a type hides the files, so it takes a sign that a cluster is meant.
			if flags.Namespace() != "" && strings.HasPrefix(kind, typed) {
				offers = append(offers, kind)
			}
		}
		if len(offers) > 0 {
			return offers, cobra.ShellCompDirectiveNoSpace
		}
	} else if w, err := kube.ParseWorkload(kind + "/name"); err == nil {
		for _, name := range listNames(ctx, flags, w.Kind) {
			if offer := kind + "/" + name; strings.HasPrefix(offer, typed) {
				offers = append(offers, offer)
			}
		}
	}
	return offers, cobra.ShellCompDirectiveDefault
}

// listNames returns the names of a kind's objects, or none on any failure.
func listNames(ctx context.Context, flags *source.Flags, kind string) []string {
	cluster, err := flags.Cluster()
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(cluster.Config)
	if err != nil {
		return nil
	}
	resource := schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(kind) + "s"}
	namespace := cluster.Namespace
	switch kind {
	case "Namespace":
		namespace = ""
	case "Pod":
	default:
		resource.Group = "apps"
	}
	ctx, cancel := context.WithTimeout(ctx, completionTime)
	defer cancel()
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 2000})
	if err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}

func completeCauses(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var offers []string
	if len(args) == 0 {
		for _, c := range analysis.Causes() {
			offers = append(offers, cobra.CompletionWithDesc(c.Name, c.Title))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
