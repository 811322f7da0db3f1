package controllers

import (
	"context"
	"crypto/sha512"
	"encoding/hex"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// artifactReconciler checksums each new revision of an Artifact. It has no
// fault: the work is expensive, and all of it is needed. Under too low a CPU limit
// it is the cpu-throttled case.
type artifactReconciler struct{ client.Client }

func setupArtifact(mgr ctrl.Manager, _ bool) error {
	return ctrl.NewControllerManagedBy(mgr).For(&api.Artifact{}, specChanges).
		Complete(&artifactReconciler{mgr.GetClient()})
}

func (r *artifactReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var artifact api.Artifact
	if err := r.Get(ctx, req.NamespacedName, &artifact); err != nil || artifact.Status.Revision == artifact.Spec.Revision {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	patch := client.MergeFrom(artifact.DeepCopyObject().(client.Object))
	artifact.Status.Revision = artifact.Spec.Revision
	artifact.Status.Checksum = checksum(artifact.Spec.Revision, artifact.Spec.Kilobytes)
	return ctrl.Result{}, r.Status().Patch(ctx, &artifact, patch)
}

// checksum hashes content that it makes up from the revision.
func checksum(revision string, kilobytes int) string {
	block := make([]byte, 1024)
	copy(block, revision)
	hash := sha512.New()
	for range kilobytes {
		hash.Write(block)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}
