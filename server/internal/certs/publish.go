package certs

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/churnctl/churnctl/internal/kube"
)

const (
	fieldManager = "churn-server"
	// overrideKey holds an authority that the installer knows better than the Secret does. It has
	// a key of its own so that ca.crt has one writer, and server-side apply meets no conflict.
	overrideKey = "override.crt"
	// versionLabel holds the resourceVersion of the ConfigMap.
	versionLabel = "churnctl.io/ca-version"
)

// Publisher keeps the server's authority in the ConfigMap in which agents, churnctl and Prometheus look for it.
type Publisher struct {
	Client    kube.Client
	ConfigMap kube.ObjectFlag
	// Rule, if given, is a PrometheusRule that is labelled anew whenever the ConfigMap changes.
	Rule kube.ObjectFlag
	Log  *slog.Logger

	// applied and labelled are the versions of the ConfigMap that each step was last done for.
	applied, labelled string
}

func (p *Publisher) publish(ctx context.Context, authority string) error {
	configMaps := p.Client.CoreV1().ConfigMaps(p.ConfigMap.Namespace)
	current, err := configMaps.Get(ctx, p.ConfigMap.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("get the ConfigMap %s: %w", p.ConfigMap, err)
	}
	authority = cmp.Or(current.Data[overrideKey], authority)
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(authority)) {
		return fmt.Errorf("the certificate's authority is unknown: put it, in PEM, in the Secret's %s, "+
			"or in %s of the ConfigMap %s (the chart's server.tls.ca)", CAName, overrideKey, p.ConfigMap)
	}
	if current.ResourceVersion != p.applied || current.Data[CAName] != authority {
		wanted := applycorev1.ConfigMap(current.Name, current.Namespace).WithData(map[string]string{CAName: authority})
		current, err = configMaps.Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		if err != nil {
			return fmt.Errorf("publish the authority in the ConfigMap %s: %w", p.ConfigMap, err)
		}
		p.applied = current.ResourceVersion
	}
	p.wakePrometheus(ctx)
	return nil
}

// wakePrometheus makes the Prometheus operator read the ServiceMonitor again. It rejects one whose
// authority is missing, and does not watch that ConfigMap, but any rule's new label wakes it.
// The right to edit the ServiceMonitor itself would let the server have any Secret sent to it.
func (p *Publisher) wakePrometheus(ctx context.Context) {
	if !p.Rule.Given() || p.labelled == p.applied {
		return
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, versionLabel, p.applied)
	err := p.Client.Discovery().RESTClient().Patch(types.MergePatchType).
		AbsPath("/apis/monitoring.coreos.com/v1/namespaces", p.Rule.Namespace, "prometheusrules", p.Rule.Name).
		Param("fieldManager", fieldManager).Body(patch).Do(ctx).Error()
	if err != nil {
		p.Log.Warn("cannot tell the Prometheus operator of the authority", "rule", p.Rule.String(), "error", err)
		return
	}
	p.labelled = p.applied
}
