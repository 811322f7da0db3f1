package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
)

// namespaceLabel marks cluster-scoped objects that go away with a namespace.
const namespaceLabel = "lab.churnctl.example/namespace"

// ServiceAccount returns a configuration with a token of the account. It
// creates the account and its namespace if need be, and grants nothing.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	if err := c.createServiceAccount(ctx, namespace, name); err != nil {
		return nil, err
	}
	return c.tokenConfig(ctx, namespace, name, nil)
}

func (c *Cluster) createServiceAccount(ctx context.Context, namespace, name string) error {
	if err := c.CreateNamespace(ctx, namespace); err != nil {
		return err
	}
	_, err := c.Client.CoreV1().ServiceAccounts(namespace).Create(ctx,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return ignoreExists(err)
}

func (c *Cluster) tokenConfig(ctx context.Context, namespace, name string, bound *authenticationv1.BoundObjectReference) (*rest.Config, error) {
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](30 * 24 * 3600), BoundObjectRef: bound},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("token for %s/%s: %w", namespace, name, err)
	}
	config := rest.AnonymousClientConfig(c.admin)
	config.BearerToken = request.Status.Token
	return config, nil
}

// Everything is the rule that allows every request on a resource.
var Everything = rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}

// Grant gives a service account rights in its own namespace, and returns when they are in force.
func (c *Cluster) Grant(ctx context.Context, namespace, account string, rules ...rbacv1.PolicyRule) error {
	rbac := c.Client.RbacV1()
	role, err := rbac.Roles(namespace).Create(ctx,
		&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{GenerateName: account + "-"}, Rules: rules}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if _, err := rbac.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return c.awaitRights(ctx, namespace, account, namespace, rules)
}

// GrantClusterWide is Grant for all namespaces and cluster-scoped resources.
func (c *Cluster) GrantClusterWide(ctx context.Context, namespace, account string, rules ...rbacv1.PolicyRule) error {
	rbac, labels := c.Client.RbacV1(), map[string]string{namespaceLabel: namespace}
	role, err := rbac.ClusterRoles().Create(ctx,
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: account + "-", Labels: labels}, Rules: rules}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if _, err := rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name, Labels: labels},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return c.awaitRights(ctx, namespace, account, "", rules)
}

// awaitRights waits for the authorizer's cache. A role arrives whole, so one rule tells.
func (c *Cluster) awaitRights(ctx context.Context, namespace, account, scope string, rules []rbacv1.PolicyRule) error {
	if len(rules) == 0 {
		return nil
	}
	rule := rules[0]
	spec := authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + namespace + ":" + account}
	if len(rule.NonResourceURLs) > 0 {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
	} else {
		spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Namespace: scope, Verb: rule.Verbs[0], Group: rule.APIGroups[0]}
		spec.ResourceAttributes.Resource, spec.ResourceAttributes.Subresource, _ = strings.Cut(rule.Resources[0], "/")
		if len(rule.ResourceNames) > 0 {
			spec.ResourceAttributes.Name = rule.ResourceNames[0]
		}
	}
	return await(ctx, nil, func(ctx context.Context) error {
		review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx,
			&authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			err = fmt.Errorf("%s is not yet allowed %v", spec.User, rule)
		}
		return err
	})
}

// WriteKubeconfig writes config to a new file that lasts until Stop, and returns its path.
func (c *Cluster) WriteKubeconfig(config *rest.Config, namespace string) (string, error) {
	f, err := os.CreateTemp(c.dir, "*.kubeconfig")
	if err != nil {
		return "", err
	}
	f.Close()
	return f.Name(), writeKubeconfig(f.Name(), config, namespace)
}

func writeKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "lab"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
		}},
	}, path)
}

func ignoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
