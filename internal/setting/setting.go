// Package setting names a setting of the agent or the server as its user makes
// it: by a chart's value where the chart started the program, else by a flag.
package setting

import (
	"fmt"
	"os"
)

// ChartVariable is in the environment of the chart's pods.
const ChartVariable = "CHURNCTL_CHART"

// Component is a part of the chart, and the first word of its values.
type Component string

// The components. Without the chart, a watcher is an agent with the watch role.
const (
	Agent   Component = "agent"
	Watcher Component = "watcher"
	Server  Component = "server"
)

// Values holds the chart's value for each flag that advice names. Any other flag goes in extraArgs.
var Values = map[Component]map[string]string{
	Agent: {
		"--sampler":                 "agent.sampler=true",
		"--port-forward":            "agent.portForward=true",
		"--no-trace":                "agent.traces=false",
		"--scrape-cert-file":        "agent.clientCertificateSecret",
		"--metrics-service-account": "agent.metricsToken=true",
		"--kubelet-service-account": "agent.metricsToken=true",
		"--spool-size":              "agent.spoolSize",
	},
	Watcher: {
		"--spool-size":      "watcher.spoolSize",
		"--withheld-groups": "watcher.rbac.excludeGroups",
	},
	Server: {"--retention-size": "server.retentionSize"},
}

// ByChart reports whether the chart started this program.
func ByChart() bool { return os.Getenv(ChartVariable) != "" }

// Name returns a noun phrase for a flag of the component.
func (c Component) Name(flag string) string {
	value, ok := Values[c][flag]
	switch {
	case !ByChart() && c == Watcher:
		return fmt.Sprintf("the watching agent's `%s`", flag)
	case !ByChart():
		return fmt.Sprintf("the %s's `%s`", c, flag)
	case ok:
		return fmt.Sprintf("the chart's value `%s`", value)
	}
	return fmt.Sprintf("`%s` in the chart's value `%s.extraArgs`", flag, c)
}
