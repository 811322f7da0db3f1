package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/internal/version"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersion(a *app) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Example:           "  churnctl version\n  churnctl version -o json",
		Args:              wantArgs(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			build := buildInfo{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if output == formatJSON {
				return writeJSON(a.stdout, &build)
			}
			_, err := fmt.Fprintf(a.stdout, "churnctl %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return err
		},
	}
	output.addFlag(cmd)
	return cmd
}
