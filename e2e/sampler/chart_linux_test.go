package sampler

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// podSpecs renders the chart, and returns its pods by their container's name.
func podSpecs(t *testing.T, args ...string) map[string]*corev1.PodSpec {
	if _, err := exec.LookPath("helm"); err != nil {
		unable(t, err)
	}
	out, err := exec.Command("helm", append([]string{"template", "churnctl", "../../deploy/chart", "--set", "image.repository=registry.example/churnctl"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	specs := map[string]*corev1.PodSpec{}
	for document := range strings.SplitSeq(string(out), "\n---\n") {
		var workload appsv1.DaemonSet
		if yaml.Unmarshal([]byte(document), &workload) == nil && len(workload.Spec.Template.Spec.Containers) > 0 {
			specs[workload.Spec.Template.Spec.Containers[0].Name] = &workload.Spec.Template.Spec
		}
	}
	return specs
}

func TestTheChartAddsOnlyWhatTheSamplerNeeds(t *testing.T) {
	want, got := podSpecs(t), podSpecs(t, "--set", "agent.sampler=true")
	pod := want["agent"]
	c := &pod.Containers[0]
	if pod.HostPID || len(c.SecurityContext.Capabilities.Add) > 0 || slices.Contains(c.Args, "--sampler") {
		t.Fatal("the sampler is on by default")
	}
	pod.HostPID, pod.SecurityContext.RunAsNonRoot, pod.SecurityContext.RunAsUser = true, nil, ptr.To[int64](0)
	c.SecurityContext.Capabilities.Add = []corev1.Capability{"PERFMON", "SYS_PTRACE", "IPC_LOCK"}
	c.Args = append(c.Args, "--sampler")
	slices.Sort(c.Args)
	slices.Sort(got["agent"].Containers[0].Args)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
