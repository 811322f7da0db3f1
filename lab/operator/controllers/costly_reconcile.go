package controllers

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

const policyRules = 150

// policyReconciler counts the components of an App that a rule bans. Its fault
// is that it compiles every rule again for every component.
type policyReconciler struct {
	client.Client
	patterns []string
	compiled []*regexp.Regexp
}

func setupPolicy(mgr ctrl.Manager, faulty bool) error {
	r := &policyReconciler{Client: mgr.GetClient(), patterns: bannedVersions(policyRules)}
	if !faulty {
		for _, pattern := range r.patterns {
			r.compiled = append(r.compiled, regexp.MustCompile(pattern))
		}
	}
	return ctrl.NewControllerManagedBy(mgr).Named("policy").For(&api.App{}, specChanges).Complete(r)
}

func bannedVersions(n int) (patterns []string) {
	for i := range n {
		patterns = append(patterns, fmt.Sprintf(`^[a-z]+(-[a-z0-9]+)*@v?0\.%d\.\d+(-(alpha|beta|rc)\.?\d*)?$`, i))
	}
	return patterns
}

func (r *policyReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	patch := client.MergeFrom(app.DeepCopyObject().(client.Object))
	app.Status.Violations, app.Status.ObservedGeneration = 0, app.Generation
	for name, version := range app.Spec.Components {
		if r.banned(name + "@" + version) {
			app.Status.Violations++
		}
	}
	return ctrl.Result{}, r.Status().Patch(ctx, &app, patch)
}

func (r *policyReconciler) banned(component string) bool {
	if r.compiled != nil {
		return slices.ContainsFunc(r.compiled, func(rule *regexp.Regexp) bool { return rule.MatchString(component) })
	}
	for _, pattern := range r.patterns {
		if matched, _ := regexp.MatchString(pattern, component); matched { // guilty: costly-reconcile
			return true
		}
	}
	return false
}
