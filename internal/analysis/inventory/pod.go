package inventory

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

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
	// InitContainers holds the sidecars too.
	InitContainers []container
	// Resources are those of the pod as a whole.
	Resources resources
}

type podTemplate struct {
	Metadata struct{ Labels map[string]string }
	Spec     podSpec
}

type workload struct {
	Spec struct{ Template podTemplate }
}

// cpuLimit returns the limit in cores, or zero.
func (r resources) cpuLimit() float64 {
	q := r.Limits["cpu"]
	return float64(q.MilliValue()) / 1000
}

// cpuLimit returns a container's own limit in cores, or zero.
func (s podSpec) cpuLimit(name string) float64 {
	for _, c := range slices.Concat(s.Containers, s.InitContainers) {
		if c.Name == name {
			return c.Resources.cpuLimit()
		}
	}
	return 0
}

type containerStatus struct {
	Name, ImageID string
	// Resources are those in force, which a resize in place changes.
	Resources resources
	State     struct{ Running struct{ StartedAt time.Time } }
	LastState struct {
		Terminated struct {
			Reason     string
			FinishedAt time.Time
		}
	}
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
	// podLimit says that the limit is that of the pod as a whole.
	podLimit bool
	// Started is when the container's process began, in Unix nanoseconds, or zero.
	Started int64
	// LastExit is when the container's previous process ended, in Unix nanoseconds, and ExitReason why.
	LastExit   int64
	ExitReason string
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
	pod := decode[struct {
		Spec   podSpec
		Status struct{ ContainerStatuses, InitContainerStatuses []containerStatus }
	}](p.object)
	if len(pod.Spec.Containers) == 0 {
		return
	}
	p.User = "system:serviceaccount:" + p.object.Meta.Namespace + ":" + cmp.Or(pod.Spec.ServiceAccountName, "default")
	name := cmp.Or(p.Container, p.object.Meta.Annotations["kubectl.kubernetes.io/default-container"])
	all := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	c := all[max(0, slices.IndexFunc(all, func(c container) bool { return c.Name == name }))]
	p.Container, p.Image, p.LimitCores = c.Name, c.Image, pod.Spec.cpuLimit(c.Name)
	if len(c.Command) > 0 {
		p.Binary = path.Base(c.Command[0])
	}
	for _, s := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if s.Name != c.Name {
			continue
		}
		if at := strings.Index(s.ImageID, "sha256:"); at >= 0 {
			p.Digest = s.ImageID[at:]
		}
		p.LimitCores = cmp.Or(s.Resources.cpuLimit(), p.LimitCores)
		if at := s.State.Running.StartedAt; !at.IsZero() {
			p.Started = at.UnixNano()
		}
		if exit := s.LastState.Terminated; !exit.FinishedAt.IsZero() {
			p.LastExit, p.ExitReason = exit.FinishedAt.UnixNano(), exit.Reason
		}
	}
	// The kubelet reports the pod's limit as that of a container which has none.
	if whole := pod.Spec.Resources.cpuLimit(); whole > 0 && pod.Spec.cpuLimit(c.Name) == 0 {
		p.LimitCores, p.podLimit = cmp.Or(p.LimitCores, whole), true
	}
}

// PodOf returns the pod behind an audit log's user: the one that its token names, or else the
// only one at hand with that service account.
func (inv *Inventory) PodOf(user, pod string) (Key, bool) {
	account, ok := strings.CutPrefix(user, "system:serviceaccount:")
	if !ok {
		return Key{}, false
	}
	namespace, account, _ := strings.Cut(account, ":")
	if pod != "" {
		return Key{"Pod", namespace, pod}, true
	}
	var found []Key
	for _, o := range inv.byKind["Pod"] {
		if o.Meta.Namespace == namespace && decode[struct{ Spec podSpec }](o).Spec.ServiceAccountName == account {
			found = append(found, o.Key())
		}
	}
	if len(found) != 1 {
		return Key{}, false
	}
	return found[0], true
}

// PodFailure returns the reason that a Pod's status gives for its failure, or nothing. The object may be nil.
func (o *Object) PodFailure() (reason, message string) {
	status := decode[struct {
		Status struct{ Phase, Reason, Message string }
	}](o).Status
	if status.Phase != "Failed" {
		return "", ""
	}
	return cmp.Or(status.Reason, status.Phase), status.Message
}

// ImageName returns the last element of the image's name, without its tag or digest.
func (p Pod) ImageName() string {
	image, _, _ := strings.Cut(p.Image, "@")
	image, _, _ = strings.Cut(image[strings.LastIndexByte(image, '/')+1:], ":")
	return image
}

// WorkloadName returns Kind/name, or nothing for a pod without a controller.
func (p Pod) WorkloadName() string {
	if p.Workload.Kind == "Pod" {
		return ""
	}
	return p.Workload.Kind + "/" + p.Workload.Name
}
