package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// LimitSource is what gave a container its CPU limit.
type LimitSource struct {
	Object Key
	Field  string
	// Where says so in words: "the Helm release cert-manager".
	Where string
}

type subscription struct {
	Spec struct {
		Config struct {
			Selector  *metav1.LabelSelector
			Resources resources
		}
	}
	Status struct{ InstalledCSV string }
}

// LimitSource finds where a pod's CPU limit comes from.
func (inv *Inventory) LimitSource(p Pod) LimitSource {
	var annotations map[string]string
	if p.object != nil {
		annotations = p.object.Meta.Annotations
	}
	namespace := p.Workload.Namespace
	if note, ok := strings.CutPrefix(annotations["vpaUpdates"], "Pod resources updated by "); ok && strings.Contains(note, "cpu limit") {
		name, _, _ := strings.Cut(note, ":")
		return LimitSource{Key{"VerticalPodAutoscaler", namespace, name}, "spec.resourcePolicy", "the VerticalPodAutoscaler " + name}
	}
	owner := inv.Get(p.Workload)
	inTemplate := decode[workload](owner).Spec.Template.Spec.cpuLimit(p.Container)
	if inTemplate == 0 && limitRanged(annotations["kubernetes.io/limit-ranger"], p.Container) {
		key := Key{"LimitRange", namespace, ""}
		if i := slices.IndexFunc(inv.byKind[key.Kind], func(o *Object) bool { return o.Meta.Namespace == namespace }); i >= 0 {
			key.Name = inv.byKind[key.Kind][i].Meta.Name
		}
		return LimitSource{key, "spec.limits[*].default.cpu", "the default of the " + key.String()}
	}
	field := "spec.containers[name=" + p.Container + "].resources.limits.cpu"
	if p.podLimit {
		field, inTemplate = "spec.resources.limits.cpu", decode[workload](owner).Spec.Template.Spec.Resources.cpuLimit()
	}
	if p.Workload.Kind == "Pod" {
		return LimitSource{p.Workload, field, "the pod's own spec"}
	}
	if inTemplate > 0 && inTemplate != p.LimitCores && p.object != nil {
		resizer := "a resize in place or a mutating webhook"
		if annotations["vpaInPlaceUpdated"] != "" {
			resizer = "a resize in place by a VerticalPodAutoscaler"
		}
		return LimitSource{p.object.Key(), field, fmt.Sprintf("%s (%s asks for %.0fm)", resizer, p.Workload, 1000*inTemplate)}
	}
	source := LimitSource{p.Workload, "spec.template." + field, "the pod template of " + p.Workload.String()}
	if owner == nil {
		return source
	}
	for _, o := range inv.byKind["Subscription"] {
		sub := decode[subscription](o)
		if _, ok := sub.Spec.Config.Resources.Limits["cpu"]; ok && installedBy(owner, o, sub) {
			return LimitSource{o.Key(), "spec.config.resources", "spec.config of the OLM " + o.Key().String()}
		}
	}
	if release := owner.Meta.Annotations["meta.helm.sh/release-name"]; release != "" {
		source.Where = "the Helm release " + release + ", through " + source.Where
	}
	return source
}

// limitRanged reads "LimitRanger plugin set: cpu request for container a; cpu, memory limit for container a".
func limitRanged(note, container string) bool {
	return slices.ContainsFunc(strings.Split(note, ";"), func(part string) bool {
		return strings.Contains(part, "cpu") && strings.HasSuffix(part, "limit for container "+container)
	})
}

func installedBy(deployment, o *Object, sub subscription) bool {
	csv := sub.Status.InstalledCSV
	owned := slices.ContainsFunc(deployment.Meta.OwnerReferences, func(r metav1.OwnerReference) bool { return r.Name == csv })
	return csv != "" && deployment.Meta.Namespace == o.Meta.Namespace && (owned || deployment.Meta.Labels["olm.owner"] == csv)
}

// Misapplied is an OLM Subscription whose resources reached Deployments that its selector excludes.
type Misapplied struct {
	Subscription *Object
	Selector     string
	// Limits is what was applied: "cpu 750m, memory 2Gi".
	Limits      string
	Deployments []*Object
	// Selected counts the Deployments that the selector does pick.
	Selected int
}

// MisappliedLimits finds them. A Deployment whose ClusterServiceVersion asks for the same limits is not hit.
func (inv *Inventory) MisappliedLimits() []Misapplied {
	var found []Misapplied
	for _, o := range inv.byKind["Subscription"] {
		sub := decode[subscription](o)
		config := sub.Spec.Config
		selector, err := metav1.LabelSelectorAsSelector(config.Selector)
		if config.Selector == nil || err != nil || len(config.Resources.Limits) == 0 {
			continue
		}
		m := Misapplied{Subscription: o, Selector: selector.String(), Limits: describe(config.Resources.Limits)}
		shipped := inv.shippedTemplates(Key{"ClusterServiceVersion", o.Meta.Namespace, sub.Status.InstalledCSV})
		for _, d := range inv.byKind["Deployment"] {
			if !installedBy(d, o, sub) {
				continue
			}
			switch t := decode[workload](d).Spec.Template; {
			case selector.Matches(labels.Set(t.Metadata.Labels)) || selector.Matches(labels.Set(d.Meta.Labels)):
				m.Selected++
			case t.hasLimits(config.Resources.Limits) && !shipped[d.Meta.Name].hasLimits(config.Resources.Limits):
				m.Deployments = append(m.Deployments, d)
			}
		}
		if len(m.Deployments) > 0 {
			found = append(found, m)
		}
	}
	return found
}

func (inv *Inventory) shippedTemplates(csv Key) map[string]podTemplate {
	type deployment struct {
		Name string
		workload
	}
	type strategy struct{ Deployments []deployment }
	templates := map[string]podTemplate{}
	for _, d := range decode[struct {
		Spec struct{ Install struct{ Spec strategy } }
	}](inv.Get(csv)).Spec.Install.Spec.Deployments {
		templates[d.Name] = d.Spec.Template
	}
	return templates
}

// hasLimits reports whether every container has exactly these limits, which is how OLM applies them.
func (t podTemplate) hasLimits(want map[string]resource.Quantity) bool {
	return len(t.Spec.Containers) > 0 && !slices.ContainsFunc(t.Spec.Containers, func(c container) bool {
		return !maps.EqualFunc(c.Resources.Limits, want, resource.Quantity.Equal)
	})
}

func describe(limits map[string]resource.Quantity) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		q := limits[name]
		parts = append(parts, name+" "+q.String())
	}
	return strings.Join(parts, ", ")
}

// SelectiveSubscriptions returns the Subscriptions that set resources with a selector, and whose Deployments are not at hand.
func (inv *Inventory) SelectiveSubscriptions() (keys []Key) {
	for _, o := range inv.byKind["Subscription"] {
		sub := decode[subscription](o)
		seen := slices.ContainsFunc(inv.byKind["Deployment"], func(d *Object) bool { return installedBy(d, o, sub) })
		if config := sub.Spec.Config; config.Selector != nil && len(config.Resources.Limits) > 0 && !seen {
			keys = append(keys, o.Key())
		}
	}
	return keys
}
