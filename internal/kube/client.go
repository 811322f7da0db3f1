package kube

import (
	"cmp"

	"k8s.io/client-go/discovery"
	admission "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	apps "k8s.io/client-go/kubernetes/typed/apps/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	certificates "k8s.io/client-go/kubernetes/typed/certificates/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Client is the part of client-go's clientset that the programs use. The whole
// would link a client for each version of every API group into each of them.
type Client interface {
	Discovery() discovery.DiscoveryInterfaces
	AdmissionregistrationV1() admission.AdmissionregistrationV1Interface
	AppsV1() apps.AppsV1Interface
	AuthenticationV1() authentication.AuthenticationV1Interface
	AuthorizationV1() authorization.AuthorizationV1Interface
	CertificatesV1() certificates.CertificatesV1Interface
	CoordinationV1() coordination.CoordinationV1Interface
	CoreV1() core.CoreV1Interface
}

type clientset struct {
	discovery      *discovery.DiscoveryClient
	admission      *admission.AdmissionregistrationV1Client
	apps           *apps.AppsV1Client
	authentication *authentication.AuthenticationV1Client
	authorization  *authorization.AuthorizationV1Client
	certificates   *certificates.CertificatesV1Client
	coordination   *coordination.CoordinationV1Client
	core           *core.CoreV1Client
}

// NewClient returns a client whose groups share their connections and their rate limit.
func NewClient(config *rest.Config) (Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	if config.RateLimiter == nil && config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, cmp.Or(config.Burst, rest.DefaultBurst))
	}
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &clientset{}
	var errs [8]error
	c.discovery, errs[0] = discovery.NewDiscoveryClientForConfigAndClient(config, shared)
	c.admission, errs[1] = admission.NewForConfigAndClient(config, shared)
	c.apps, errs[2] = apps.NewForConfigAndClient(config, shared)
	c.authentication, errs[3] = authentication.NewForConfigAndClient(config, shared)
	c.authorization, errs[4] = authorization.NewForConfigAndClient(config, shared)
	c.certificates, errs[5] = certificates.NewForConfigAndClient(config, shared)
	c.coordination, errs[6] = coordination.NewForConfigAndClient(config, shared)
	c.core, errs[7] = core.NewForConfigAndClient(config, shared)
	// A bad configuration fails them all alike.
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *clientset) Discovery() discovery.DiscoveryInterfaces { return c.discovery }

func (c *clientset) AdmissionregistrationV1() admission.AdmissionregistrationV1Interface {
	return c.admission
}

func (c *clientset) AppsV1() apps.AppsV1Interface { return c.apps }

func (c *clientset) AuthenticationV1() authentication.AuthenticationV1Interface {
	return c.authentication
}

func (c *clientset) AuthorizationV1() authorization.AuthorizationV1Interface { return c.authorization }

func (c *clientset) CertificatesV1() certificates.CertificatesV1Interface { return c.certificates }

func (c *clientset) CoordinationV1() coordination.CoordinationV1Interface { return c.coordination }

func (c *clientset) CoreV1() core.CoreV1Interface { return c.core }
