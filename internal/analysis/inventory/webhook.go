package inventory

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Webhook is an admission webhook.
type Webhook struct {
	Name          string
	Configuration Key
	// Resources are the plural names that it is called for, or "*".
	Resources []string
	service   Key
}

// Covers reports whether the webhook is called for a resource that is accepts.
func (w Webhook) Covers(is func(resource string) bool) bool {
	return slices.ContainsFunc(w.Resources, func(r string) bool { return r == "*" || is(r) })
}

// Webhooks follows the webhook configurations, through their Services, to a pod.
func (inv *Inventory) Webhooks(p Pod) []Webhook {
	all := slices.Concat(inv.webhooks("MutatingWebhookConfiguration"), inv.webhooks("ValidatingWebhookConfiguration"))
	return slices.DeleteFunc(all, func(w Webhook) bool { return !inv.selects(w.service, p) })
}

// Mutators returns the mutating webhooks that are called for a kind.
func (inv *Inventory) Mutators(kind string) []Webhook {
	return slices.DeleteFunc(inv.webhooks("MutatingWebhookConfiguration"), func(w Webhook) bool {
		return !w.Covers(func(resource string) bool { return IsResourceOf(resource, kind) })
	})
}

func (inv *Inventory) webhooks(kind string) []Webhook {
	type hook struct {
		Name         string
		ClientConfig struct {
			Service struct{ Namespace, Name string }
		}
		Rules []struct{ Resources []string }
	}
	var found []Webhook
	for _, o := range inv.byKind[kind] {
		for _, h := range decode[struct{ Webhooks []hook }](o).Webhooks {
			service := h.ClientConfig.Service
			w := Webhook{Name: h.Name, Configuration: o.Key(), service: Key{"Service", service.Namespace, service.Name}}
			for _, rule := range h.Rules {
				for _, r := range rule.Resources {
					name, _, _ := strings.Cut(r, "/")
					w.Resources = append(w.Resources, name)
				}
			}
			found = append(found, w)
		}
	}
	return found
}

func (inv *Inventory) selects(service Key, p Pod) bool {
	selector := decode[struct{ Spec struct{ Selector labels.Set } }](inv.byKey[service]).Spec.Selector
	return p.object != nil && len(selector) > 0 && service.Namespace == p.object.Meta.Namespace &&
		selector.AsSelectorPreValidated().Matches(labels.Set(p.object.Meta.Labels))
}

// IsResourceOf reports whether a plural resource name is a kind's, by Kubernetes' usual spellings.
func IsResourceOf(resource, kind string) bool {
	kind = strings.ToLower(kind)
	return kind != "" && slices.Contains([]string{kind, kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies"}, resource)
}
