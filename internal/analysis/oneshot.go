package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// oneShot says how to sample a process from its node, unless the node is unknown, the sampler found no Go there, or the
// user may not even port-forward. After any other failure it is worth a try, since the debug pod has more rights than the agent.
func oneShot(p *measure.Process) []string {
	t := p.Target
	if t.GetNode() == "" || t.GetPod() == "" || t.GetNamespace() == "" {
		return nil
	}
	for _, status := range p.Statuses {
		for _, s := range status.V.GetScrapes() {
			isNotGo := strings.Contains(s.GetSource(), "sampler") && strings.Contains(s.GetError(), "Go program")
			if isNotGo || strings.Contains(s.GetError(), "port-forward to the pod is forbidden") {
				return nil
			}
		}
	}
	sample := []string{"/churn-agent", "sample", "-n", t.GetNamespace(), t.GetPod()}
	if t.GetContainer() != "" {
		sample = append(sample, "-c", t.GetContainer())
	}
	// The image's own user is not root, and only root gets a container's capabilities.
	command := fmt.Sprintf(`kubectl debug %s -q --attach --profile=sysadmin --custom=<(echo '{"securityContext":{"runAsUser":0}}') --image=CHURNCTL_IMAGE -- %s | churnctl record - --out sampled.churn`,
		safetext.Shell("node/"+t.GetNode()), safetext.Shell(slices.Concat(sample, []string{"--out", "-"})...))
	return []string{"The call path without a restart: while `churnctl record` runs, sample the pod from its node with `" + command + "`, and give both files to `churnctl analyze`. " +
		"CHURNCTL_IMAGE is the image that the chart runs, or one that you make; see docs/release.md."}
}
