package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/internal/report"
)

// format is the value of -o.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	switch {
	case value == string(formatText) || value == string(formatJSON):
		*f = format(value)
		return nil
	case filepath.Ext(value) != "":
		return errors.New("pass text or json, as a file is written by `churnctl export --out FILE`")
	}
	return errors.New("pass text or json")
}

func (f *format) addFlag(cmd *cobra.Command) {
	*f = formatText
	cmd.Flags().VarP(f, "output", "o", "text or json")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

// gate is the value of --exit-code.
type gate bool

func (g *gate) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(g), "exit-code", false, "exit 3 when unhealthy and 4 when inconclusive")
}

// check turns a verdict into the command's result.
func (g gate) check(v report.Verdict) error {
	switch {
	case !bool(g) || v == report.Healthy:
		return nil
	case v == report.Unhealthy:
		return exitCode(exitUnhealthy)
	}
	return exitCode(exitInconclusive)
}
