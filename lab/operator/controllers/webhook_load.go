package controllers

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// configValidator is a webhook that refuses ConfigMaps that name a banned
// version. It has no fault: it pays for every write, needed or not.
type configValidator struct{ patterns []string }

func setupAdmission(mgr ctrl.Manager, _ bool) error {
	mgr.GetWebhookServer().Register("/validate-configmap", &admission.Webhook{Handler: &configValidator{bannedVersions(policyRules)}})
	return nil
}

func (v *configValidator) Handle(ctx context.Context, req admission.Request) admission.Response {
	var configMap corev1.ConfigMap
	if err := json.Unmarshal(req.Object.Raw, &configMap); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	ctrl.LoggerFrom(ctx).Info("Validating", "operation", req.Operation)
	for _, pattern := range v.patterns {
		if banned, _ := regexp.MatchString(pattern, configMap.Name+"@"+configMap.Data["version"]); banned {
			return admission.Denied("this version is banned")
		}
	}
	return admission.Allowed("")
}
