package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

const (
	// generateAnnotation, set to "true", lets FillSecret write to a Secret. Any other Secret is its owner's.
	generateAnnotation = "churnctl.io/generate"
	// copyAnnotation names a Secret whose keys are taken over, if it exists, in place of new ones.
	copyAnnotation = "churnctl.io/copy-from"
	// filledAnnotation marks a Secret that was filled before. Emptied again, it gets new keys and no copy.
	filledAnnotation = "churnctl.io/filled"
)

// SecretData is the content of a Secret.
type SecretData = map[string][]byte

// FillSecret returns a Secret's data. A Secret that asks for it is filled first, unless its data is still good.
// Of callers that race, one writes and all get the same data.
//
// The Secret must exist, because RBAC can limit get and update to one name, but not create.
func FillSecret(
	ctx context.Context, c corev1client.SecretsGetter, name ObjectFlag,
	good func(SecretData) bool, generate func() (SecretData, error),
) (data SecretData, err error) {
	secrets := c.Secrets(name.Namespace)
	source := func(annotations map[string]string) (SecretData, error) {
		older := annotations[copyAnnotation]
		if older == "" || annotations[filledAnnotation] != "" {
			return generate()
		}
		secret, err := secrets.Get(ctx, older, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && !good(secret.Data) {
			return generate()
		}
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := secrets.Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if data = secret.Data; good(data) || secret.Annotations[generateAnnotation] != "true" {
			return nil
		}
		if data, err = source(secret.Annotations); err != nil {
			return err
		}
		secret.Data, secret.Annotations[filledAnnotation] = data, "true"
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("get or fill the Secret %s: %w", name, err)
	}
	return data, nil
}
