package controllers

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// credentialsReconciler keeps a salted hash of an App's password in a Secret.
// Its fault is that it draws a new salt in every reconcile.
type credentialsReconciler struct {
	client.Client
	faulty bool
}

func setupCredentials(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("credentials").For(&api.App{}).Owns(&corev1.Secret{}).
		Complete(&credentialsReconciler{mgr.GetClient(), faulty})
}

func (r *credentialsReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	secret := &corev1.Secret{ObjectMeta: childOf(&app, app.Name+"-auth")}
	err := r.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		secret.StringData = map[string]string{"password": rand.Text()}
		return ctrl.Result{}, r.Create(ctx, secret)
	}
	if err != nil || (!r.faulty && secret.Data["htpasswd"] != nil) {
		return ctrl.Result{}, err
	}
	salt := rand.Text()
	secret.Data["htpasswd"] = fmt.Appendf(nil, "admin:%s$%x", salt, sha256.Sum256(append([]byte(salt), secret.Data["password"]...)))
	return ctrl.Result{}, r.Update(ctx, secret) // guilty: secret-loop
}
