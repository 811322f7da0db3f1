package scenario

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// costs are the scenarios in which the CPU goes somewhere else than into too many reconciles.
var costs = []Scenario{
	{
		Name:  "busy-loop",
		About: "a goroutine goes on reading a closed channel",
		setUp: func(r *Run) {
			r.deploy(operator{controllers: "index", faulty: "index"})
			r.sleep(2 * time.Second) // The warm-up is bounded by the clock.
		},
	},
	{
		Name: "start-up-sync", LooksLike: "busy-loop",
		About: "the same goroutine works flat out for two seconds after the start, then rests",
		setUp: func(r *Run) { r.deploy(operator{controllers: "index"}) },
	},
	{
		Name:  "list-storm",
		About: "a goroutine lists large ConfigMaps from the API server, as often as its client allows",
		setUp: func(r *Run) {
			for _, name := range []string{"prices", "stock", "reviews"} {
				r.create(configMaps, name, `{"data":{"rows":%q}}`, strings.Repeat("sku,value\n", 50_000))
			}
			r.deploy(operator{controllers: "census", faulty: "census"})
		},
	},
	{
		Name: "cached-lists", LooksLike: "list-storm",
		About: "the same goroutine lists them from its cache",
		setUp: func(r *Run) { r.deploy(operator{controllers: "census"}) },
	},
	{
		Name:  "watch-leak",
		About: "each reconcile opens a watch, and leaves the last one open",
		setUp: func(r *Run) { r.releaseTo(operator{controllers: "peers", faulty: "peers"}) },
	},
	{
		Name: "replaced-watch", LooksLike: "watch-leak",
		About: "the same reconcile stops the last watch first",
		setUp: func(r *Run) { r.releaseTo(operator{controllers: "peers"}) },
	},
	{
		Name:  "costly-reconcile",
		About: "each reconcile compiles thousands of regular expressions, and edits come faster than it can handle them",
		setUp: func(r *Run) {
			names := r.apps(20, 48)
			r.deploy(operator{controllers: "policy", faulty: "policy"})
			r.every(50*time.Millisecond, func(n int) { r.release(names[n%len(names)], n) })
			r.awaitReconciles(2)
		},
	},
	{
		Name: "restart-burst", LooksLike: "costly-reconcile",
		About: "the same expensive reconcile, once for each App after a restart",
		setUp: func(r *Run) {
			r.apps(12, 48)
			r.deploy(operator{controllers: "policy", faulty: "policy"})
			r.awaitReconciles(1)
		},
	},
	{
		Name:  "gc-pressure",
		About: "a cache has outgrown GOMEMLIMIT, so a little garbage keeps the collector running",
		setUp: func(r *Run) {
			r.deploy(operator{controllers: "inventory", faulty: "inventory", env: []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "40MiB"}}})
		},
	},
	{
		Name: "large-cache", LooksLike: "gc-pressure",
		About: "the same cache, with room to spare",
		setUp: func(r *Run) { r.deploy(operator{controllers: "inventory"}) },
	},
	{
		Name:  "webhook-load",
		About: "a webhook server validates another operator's no-op writes",
		setUp: func(r *Run) {
			r.deployWebhook()
			r.rewriteSettings()
			r.awaitAdmissions()
		},
	},
	{
		Name: "real-admissions", LooksLike: "webhook-load",
		About: "the same webhook validates real changes",
		setUp: func(r *Run) {
			r.deployWebhook()
			r.app("shop", 3)
			r.create(configMaps, "release", `{}`)
			r.deploy(operator{controllers: "components"})
			r.every(100*time.Millisecond, func(n int) { r.patch("pipeline", configMaps, "release", `{"data":{"version":%q}}`, commit(n)) })
			r.awaitAdmissions()
		},
	},
}

func (r *Run) awaitAdmissions() {
	r.awaitMetric(Webhook, "controller_runtime_webhook_requests_total", 3)
}

// webhookCertificate returns a folder with the webhook's certificate and key.
func (r *Run) webhookCertificate() string {
	dir, err := os.MkdirTemp("", "churn-lab-webhook-")
	if !r.check(err) {
		return ""
	}
	r.onStop(func(context.Context) error { return os.RemoveAll(dir) })
	pair, err := r.lab.ServingCertificate(Webhook + "." + r.Namespace + ".svc")
	r.check(errors.Join(err,
		os.WriteFile(filepath.Join(dir, "tls.crt"), pair.Cert, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), pair.Key, 0o600)))
	return dir
}

func (r *Run) deployWebhook() {
	r.deploy(operator{name: Webhook, controllers: "admission"})
	if r.ctx.Err() != nil {
		return
	}
	r.check(r.lab.Expose(r.ctx, Webhook, map[string]string{"app": Webhook}, r.Pods[Webhook][0], webhookPort))
	configurations := r.lab.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := configurations.Create(r.ctx, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: r.Namespace},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "configmaps.lab.churnctl.example",
			ClientConfig: admissionv1.WebhookClientConfig{CABundle: r.lab.CA(), Service: &admissionv1.ServiceReference{
				Namespace: r.Namespace, Name: Webhook, Port: ptr.To[int32](webhookPort), Path: ptr.To("/validate-configmap"),
			}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.Namespace}},
			FailurePolicy:           ptr.To(admissionv1.Ignore),
			SideEffects:             ptr.To(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	if r.check(err) {
		r.onStop(func(ctx context.Context) error {
			return configurations.Delete(ctx, r.Namespace, metav1.DeleteOptions{})
		})
	}
}

// releaseTo deploys an operator, and keeps giving it new releases of one App.
func (r *Run) releaseTo(o operator) {
	r.app("shop", 1)
	r.deploy(o)
	r.every(250*time.Millisecond, func(n int) { r.release("shop", n) })
	r.awaitReconciles(8)
}
