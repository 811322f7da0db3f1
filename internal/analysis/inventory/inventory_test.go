package inventory_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var target = &churnv1.Target{Namespace: "ops", Pod: "op-1", Container: "main"}

// object returns an object in the target's namespace. meta and body are lists of JSON members.
func object(kind, name, meta, body string) *churnv1.Object {
	if meta != "" {
		meta = "," + meta
	}
	text := fmt.Sprintf(`{"metadata":{"namespace":"ops","name":%q%s},%s}`, name, meta, body)
	return &churnv1.Object{Ref: &churnv1.ObjectRef{Kind: kind, Namespace: "ops", Name: name}, Json: []byte(text)}
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf(`"ownerReferences":[{"kind":%q,"name":%q,"controller":true}]`, kind, name)
}

func limit(cpu string) string {
	if cpu == "" {
		return `"resources":{}`
	}
	return fmt.Sprintf(`"resources":{"limits":{"cpu":%q}}`, cpu)
}

// limits are the CPU limits of the target's container, by where they stand.
type limits struct{ status, spec, pod, template string }

// deployed returns the target's pod, behind a sidecar with a limit of its own, and its owners.
func deployed(l limits, annotations string) *inventory.Inventory {
	containers := func(cpu string) string {
		return `[{"name":"proxy",` + limit("9") + `},{"name":"main",` + limit(cpu) + `}]`
	}
	return inventory.New([]*churnv1.Object{
		object("Pod", "op-1", ownedBy("ReplicaSet", "op-5d")+`,"annotations":{`+annotations+`}`,
			`"spec":{`+limit(l.pod)+`,"containers":`+containers(l.spec)+`},
			"status":{"containerStatuses":`+containers(l.status)+`}`),
		object("ReplicaSet", "op-5d", ownedBy("Deployment", "op"), `"spec":{}`),
		object("Deployment", "op", "",
			`"spec":{"template":{"spec":{`+limit(l.pod)+`,"containers":`+containers(l.template)+`}}}`),
		object("LimitRange", "defaults", "", `"spec":{}`),
	})
}

func TestALimitComesFromTheStatusThenTheSpecThenThePod(t *testing.T) {
	for l, want := range map[limits]float64{
		{status: "250m", spec: "500m", pod: "2"}: 0.25,
		{spec: "500m", pod: "2"}:                 0.5,
		{status: "1", pod: "2"}:                  1,
		{pod: "2"}:                               2,
		{}:                                       0,
	} {
		if got := deployed(l, "").Pod(target).LimitCores; got != want {
			t.Errorf("%+v: %g cores, want %g", l, got, want)
		}
	}
}

func TestLimitSource(t *testing.T) {
	const (
		own    = "spec.containers[name=main].resources.limits.cpu"
		ranger = `"kubernetes.io/limit-ranger":"LimitRanger plugin set: cpu limit for container `
		vpa    = `"vpaUpdates":"Pod resources updated by sizer: container 1: cpu request, cpu limit"`
	)
	for _, c := range []struct {
		limits
		annotations, object, field string
	}{
		{limits{spec: "1", template: "1000m"}, "", "Deployment ops/op", "spec.template." + own},
		{limits{status: "2", pod: "2"}, "", "Deployment ops/op", "spec.template.spec.resources.limits.cpu"},
		{limits{status: "250m", spec: "250m", template: "1"}, "", "Pod ops/op-1", own},
		{limits{spec: "1"}, ranger + `main"`, "LimitRange ops/defaults", "spec.limits[*].default.cpu"},
		{limits{spec: "1", template: "1"}, ranger + `proxy"`, "Deployment ops/op", "spec.template." + own},
		{limits{spec: "2", template: "1"}, vpa, "VerticalPodAutoscaler ops/sizer", "spec.resourcePolicy"},
	} {
		inv := deployed(c.limits, c.annotations)
		if got := inv.LimitSource(inv.Pod(target)); got.Object.String() != c.object || got.Field != c.field {
			t.Errorf("%+v, %s: got %+v, want %s of %s", c.limits, c.annotations, got, c.field, c.object)
		}
	}
}

func TestTheLeaderIsThePodThatALeaseNames(t *testing.T) {
	for holder, want := range map[string]bool{"op-1_5c1e": true, "op-1": true, "op-10_5c1e": false, "": false} {
		lease := object("Lease", "lock", "", fmt.Sprintf(`"spec":{"holderIdentity":%q}`, holder))
		if got := inventory.New([]*churnv1.Object{lease}).Pod(target).Leader; got != want {
			t.Errorf("held by %q: leader is %t", holder, got)
		}
	}
}

func TestPodOfGuessesNoReplica(t *testing.T) {
	pod := func(name, account string) *churnv1.Object {
		return object("Pod", name, "", fmt.Sprintf(`"spec":{"serviceAccountName":%q}`, account))
	}
	inv := inventory.New([]*churnv1.Object{pod("op-1", "op"), pod("op-2", "op"), pod("hook-1", "hook")})
	for _, c := range []struct{ user, tokenPod, want string }{
		{"system:serviceaccount:ops:hook", "", "hook-1"},
		{"system:serviceaccount:ops:op", "op-2", "op-2"},
		{"system:serviceaccount:ops:op", "", ""},
		{"system:serviceaccount:other:hook", "", ""},
		{"kubernetes-admin", "", ""},
	} {
		if got, ok := inv.PodOf(c.user, c.tokenPod); got.Name != c.want || ok != (c.want != "") {
			t.Errorf("%+v: got %v, %t", c, got, ok)
		}
	}
}

func TestWebhooks(t *testing.T) {
	configuration := func(kind, name, service, resource string) *churnv1.Object {
		return object(kind+"WebhookConfiguration", name, "", fmt.Sprintf(`"webhooks":[{"name":%q,
			"clientConfig":{"service":{"namespace":"ops","name":%q}},"rules":[{"resources":[%q]}]}]`,
			name, service, resource))
	}
	inv := inventory.New([]*churnv1.Object{
		object("Pod", "op-1", `"labels":{"app":"op"}`, `"spec":{}`),
		object("Service", "op", "", `"spec":{"selector":{"app":"op"}}`),
		object("Service", "other", "", `"spec":{"selector":{"app":"other"}}`),
		object("Service", "external", "", `"spec":{}`),
		configuration("Mutating", "policies", "op", "networkpolicies"),
		configuration("Mutating", "all", "other", "*"),
		configuration("Mutating", "ingresses", "external", "ingresses"),
		configuration("Validating", "checks", "op", "*"),
	})
	for _, c := range []struct {
		hooks []inventory.Webhook
		want  []string
	}{
		{inv.Webhooks(inv.Pod(target)), []string{"policies", "checks"}},
		{inv.Mutators("NetworkPolicy"), []string{"policies", "all"}},
		{inv.Mutators("Ingress"), []string{"all", "ingresses"}},
	} {
		if !slices.EqualFunc(c.hooks, c.want, func(h inventory.Webhook, name string) bool { return h.Name == name }) {
			t.Errorf("got %v, want %v", c.hooks, c.want)
		}
	}
}

func TestASidecarHasItsOwnLimit(t *testing.T) {
	pod := object("Pod", "op-1", "",
		`"spec":{"containers":[{"name":"app",`+limit("4")+`}],"initContainers":[{"name":"main",`+limit("100m")+`}]}`)
	if got := inventory.New([]*churnv1.Object{pod}).Pod(target); got.Container != "main" || got.LimitCores != 0.1 {
		t.Errorf("container %s with %g cores, want main with 0.1", got.Container, got.LimitCores)
	}
}
