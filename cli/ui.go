package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/cli/internal/relay"
	"github.com/churnctl/churnctl/cli/internal/source"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type uiOptions struct {
	flags     *source.Flags
	port      uint16
	noBrowser bool
}

func newUI(a *app) *cobra.Command {
	o := &uiOptions{}
	cmd := &cobra.Command{
		Use:   "ui [WORKLOAD]",
		Short: "Open a server's pages in your browser, signed in",
		Long: `Open the pages of the chart's server, signed in as the kubeconfig's user, or those of
--server with its credentials. It runs until you sign out or press Ctrl-C.

It listens on 127.0.0.1 only, and answers only a browser that has followed the link
that it prints. Whoever has that link and an account on this machine can read what
you can, so keep it to yourself.`,
		Example: `  churnctl ui

  # One operator, last night
  churnctl ui -n olm deploy/olm-operator --since 12h`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	cmd.Flags().Uint16Var(&o.port, "port", 0, "the local `port` to listen on (default: any free one)")
	cmd.Flags().BoolVar(&o.noBrowser, "no-browser", false, "only print the link")
	o.flags = a.addSourceFlags(cmd, string(source.Live), "selector", "incident")
	return cmd
}

func (o *uiOptions) run(ctx context.Context, a *app, args []string) error {
	filter, err := o.flags.Filter(args)
	if err != nil {
		return err
	}
	start, err := startPage(filter)
	if err != nil {
		return err
	}
	if err := o.checkAccess(ctx, filter); err != nil {
		return err
	}
	pages, err := relay.Listen(int(o.port), o.flags.Pages(), start)
	if err != nil {
		return fmt.Errorf("%w: pass another --port, or none", err)
	}
	if !o.noBrowser {
		dir, err := os.MkdirTemp("", "churnctl-ui-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		launcher, err := pages.WriteLauncher(dir)
		if err != nil {
			return err
		}
		browser.Stdout, browser.Stderr = nil, nil
		// Some browsers return only when they are closed.
		go func() {
			if err := browser.OpenFile(launcher); err != nil {
				a.notice("No browser was opened (" + err.Error() + "). Open the link yourself.")
			}
		}()
	}
	a.notice("This link signs you in to the pages, until Ctrl-C:")
	fmt.Fprintln(a.stdout, pages.Link())
	return pages.Serve(ctx)
}

// checkAccess fails in the terminal, with advice, on what would otherwise fail in the browser.
func (o *uiOptions) checkAccess(ctx context.Context, filter source.Filter) error {
	conn, err := o.flags.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = churnv1.NewQueryServiceClient(conn).ListTargets(ctx, &churnv1.ListTargetsRequest{Cluster: filter.Cluster, Namespace: filter.Namespace})
	return err
}

// startPage returns the address of the page that the arguments and flags ask for.
func startPage(filter source.Filter) (string, error) {
	page, query := "/", url.Values{}
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	set("cluster", filter.Cluster)
	set("namespace", filter.Namespace)
	for name, at := range map[string]int64{"since": filter.Since, "until": filter.Until} {
		if at != 0 {
			set(name, utc(at).Format(time.RFC3339))
		}
	}
	for _, pod := range filter.Pods {
		set("workload", "Pod/"+pod)
	}
	for _, workload := range filter.Workloads {
		set("workload", workload)
	}
	if query.Has("workload") {
		if page = "/operator"; filter.Namespace == "" {
			return "", errors.New("a workload's page needs its namespace: add -n NAMESPACE")
		}
	}
	return (&url.URL{Path: page, RawQuery: query.Encode()}).String(), nil
}
