package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/internal/defect"
	"github.com/churnctl/churnctl/internal/report"
)

// checkout is the flag --source.
type checkout struct {
	dir      string
	progress func(string)
}

func (c *checkout) addFlag(a *app, cmd *cobra.Command) {
	c.progress = a.notice
	cmd.Flags().StringVar(&c.dir, "source", "", "search the operator's checkout in this `folder` for the line that is wrong")
	_ = cmd.MarkFlagDirname("source") // The flag exists.
}

// check refuses a mistyped folder before any capture.
func (c *checkout) check() error {
	if c.dir == "" {
		return nil
	}
	if info, err := os.Stat(c.dir); err != nil || !info.IsDir() {
		return fmt.Errorf("--source %s is no folder: pass the one that the operator's repository is checked out in", c.dir)
	}
	return nil
}

// search adds the defects to a report, if there is a checkout.
func (c *checkout) search(ctx context.Context, r *report.Report, d *report.Detail, anonymized bool) error {
	if c.dir == "" {
		return nil
	}
	return defect.Find(ctx, r, d, defect.Options{Dir: c.dir, Anonymized: anonymized, Progress: c.progress})
}
