package inventory

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type resources struct {
	Limits, Requests map[string]resource.Quantity
}

type container struct {
	Name, Image string
	Command     []string
	Resources   resources
}

type podSpec struct {
	ServiceAccountName string
	Containers         []container
}

type podTemplate struct {
	Metadata struct{ Labels map[string]string }
	Spec     podSpec
}

type workload struct {
	Spec struct{ Template podTemplate }
}

// cpuLimit returns a container's limit in cores, or zero.
func (s podSpec) cpuLimit(name string) float64 {
	for _, c := range s.Containers {
		if q, ok := c.Resources.Limits["cpu"]; ok && c.Name == name {
			return float64(q.MilliValue()) / 1000
		}
	}
	return 0
}

// Pod is what the objects tell of a target. Without its Pod object, that is little.
type Pod struct {
	object *Object
	// Workload is the pod's top controller, or the pod itself.
	Workload Key
	// User is the pod's service account, as audit logs spell it.
	User          string
	Container     string
	Image, Digest string
	// Binary is the name of the container's command.
	Binary     string
	LimitCores float64
	// Leader says that it holds a Lease, and LeaseManagers under which names it renews.
	Leader        bool
	LeaseManagers []string
}

// Pod looks a target up.
func (inv *Inventory) Pod(t *churnv1.Target) Pod {
	p := Pod{Workload: Key{"Pod", t.GetNamespace(), t.GetPod()}, Container: t.GetContainer(), Image: t.GetImage()}
	p.object = inv.byKey[p.Workload]
	for o, hops := p.object, 0; hops < 2; hops++ {
		key, ok := o.OwnerKey()
		if !ok || hops > 0 && key.Kind != "Deployment" {
			break
		}
		p.Workload, o = key, inv.Get(key)
	}
	if kind, name, ok := strings.Cut(t.GetWorkload(), "/"); ok {
		p.Workload = Key{kind, t.GetNamespace(), name}
	}
	p.readContainer()
	for _, lease := range inv.byKind["Lease"] {
		holder := decode[struct {
			Spec struct{ HolderIdentity string }
		}](lease).Spec.HolderIdentity
		if name, _, _ := strings.Cut(holder, "_"); name != "" && name == t.GetPod() {
			p.Leader = true
			for _, m := range lease.Meta.ManagedFields {
				p.LeaseManagers = append(p.LeaseManagers, m.Manager)
			}
		}
	}
	return p
}

func (p *Pod) readContainer() {
	type status struct{ Name, ImageID string }
	pod := decode[struct {
		Spec   podSpec
		Status struct{ ContainerStatuses []status }
	}](p.object)
	if len(pod.Spec.Containers) == 0 {
		return
	}
	p.User = "system:serviceaccount:" + p.object.Meta.Namespace + ":" + cmp.Or(pod.Spec.ServiceAccountName, "default")
	name := cmp.Or(p.Container, p.object.Meta.Annotations["kubectl.kubernetes.io/default-container"])
	c := pod.Spec.Containers[max(0, slices.IndexFunc(pod.Spec.Containers, func(c container) bool { return c.Name == name }))]
	p.Container, p.Image, p.LimitCores = c.Name, c.Image, pod.Spec.cpuLimit(c.Name)
	if len(c.Command) > 0 {
		p.Binary = path.Base(c.Command[0])
	}
	for _, s := range pod.Status.ContainerStatuses {
		if at := strings.Index(s.ImageID, "sha256:"); s.Name == c.Name && at >= 0 {
			p.Digest = s.ImageID[at:]
		}
	}
}

// WorkloadName returns Kind/name, or nothing for a pod without a controller.
func (p Pod) WorkloadName() string {
	if p.Workload.Kind == "Pod" {
		return ""
	}
	return p.Workload.Kind + "/" + p.Workload.Name
}
