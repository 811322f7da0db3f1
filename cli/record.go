package cli

import "github.com/spf13/cobra"

func newRecord(a *app) *cobra.Command {
	return withExport(a, &exportOptions{private: true}, &cobra.Command{
		Use:   "record [SOURCE...] --out FILE.churn",
		Short: "Save a capture as a bundle, to analyse later or elsewhere",
		Long: `Save a source as a bundle (.churn, or .zip), which gives the same report anywhere.

Credentials are hashed, but names and other values stay, and only you may read
the file. To share a bundle, write it with export, which masks them. Under any other
of export's extensions, record does what export does.

` + sourceHelp,
		Example: `  # A minute of one operator
  churnctl record -n olm deploy/olm-operator --duration 1m --out before.churn

  # Keep an incident's evidence
  churnctl record --incident 3f9a1c --out incident.churn`,
	})
}
