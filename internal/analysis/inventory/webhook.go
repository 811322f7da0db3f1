package inventory

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Webhook is an admission webhook that a pod serves.
type Webhook struct {
	Name          string
	Configuration Key
	// Resources are the plural names that it is called for, or "*".
	Resources []string
}

// Webhooks follows the webhook configurations, through their Services, to a pod.
func (inv *Inventory) Webhooks(p Pod) []Webhook {
	type hook struct {
		Name         string
		ClientConfig struct {
			Service struct{ Namespace, Name string }
		}
		Rules []struct{ Resources []string }
	}
	var found []Webhook
	for _, o := range slices.Concat(inv.byKind["MutatingWebhookConfiguration"], inv.byKind["ValidatingWebhookConfiguration"]) {
		for _, h := range decode[struct{ Webhooks []hook }](o).Webhooks {
			if !inv.selects(Key{"Service", h.ClientConfig.Service.Namespace, h.ClientConfig.Service.Name}, p) {
				continue
			}
			w := Webhook{Name: h.Name, Configuration: o.Key()}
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
