package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/klog/v2"
)

// Named is an object of any kind as kubectl spells it, such as "cm/NAME" or "certificates.cert-manager.io/NAME".
type Named struct{ Type, Name string }

func (n Named) String() string { return n.Type + "/" + n.Name }

// ParseNamed reads TYPE/NAME. Only a cluster can tell whether there is such a type.
func ParseNamed(s string) (Named, bool) {
	typed, name, _ := strings.Cut(s, "/")
	n := Named{strings.ToLower(typed), name}
	return n, name != "" && len(validation.IsDNS1123Subdomain(n.Type)) == 0 && len(content.IsPathSegmentName(name)) == 0
}

// Object is a Named, as a cluster knows it. Namespace is empty if the kind has none, or if any will do.
type Object struct {
	Group, Kind, Namespace, Name string
	// Absent says that it did not exist when it was looked up. One that is made and deleted in a loop may not.
	Absent bool
}

// Find looks objects up. It reads the cluster's types, and the metadata of the objects themselves.
func Find(ctx context.Context, config *rest.Config, scope Scope, names []Named) ([]Object, error) {
	typed, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if err := Ping(ctx, typed, config); err != nil {
		return nil, err
	}
	// client-go would print each broken API group to standard error.
	ctx = klog.NewContext(ctx, klog.Logger{})
	types := memory.NewMemCacheClientWithContext(typed.Discovery())
	mapper := restmapper.NewShortcutExpanderWithContext(restmapper.NewDeferredDiscoveryRESTMapperWithContext(types), types, nil)
	var objects []Object
	for _, n := range names {
		mapping, err := mappingOf(ctx, mapper, n.Type)
		if meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("%s: no such file or folder, and the cluster has no type %q: see kubectl api-resources", n, n.Type)
		} else if err != nil {
			return nil, fmt.Errorf("look up the type of %s: %w", n, err)
		}
		o := Object{Group: mapping.Resource.Group, Kind: mapping.GroupVersionKind.Kind, Name: n.Name}
		namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
		if namespaced {
			o.Namespace = string(scope)
		}
		if !namespaced || scope != "" {
			_, err := client.Resource(mapping.Resource).Namespace(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
			o.Absent = apierrors.IsNotFound(err)
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// mappingOf reads a type as kubectl does: "a.b.c" has the version b if there is one, and else the group b.c.
func mappingOf(ctx context.Context, mapper meta.RESTMapperWithContext, typed string) (*meta.RESTMapping, error) {
	versioned, plain := schema.ParseResourceArg(typed)
	kind, err := mapper.KindForWithContext(ctx, plain.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = mapper.KindForWithContext(ctx, *versioned)
	}
	if err != nil {
		return nil, err
	}
	return mapper.RESTMappingWithContext(ctx, kind.GroupKind(), kind.Version)
}
