// Package operator holds faults and their look-alikes, one to a function or a few. It is searched and never run.
//
// The comment "at: NAME" marks the line at which a case's stack ends, "first: NAME" its caller, and "also: NAME" a second stack.
// "defect: NAME" marks the line that must be named.
package operator

import (
	"context"
	"time"

	"k8s.io/client-go/dynamic"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	listers "k8s.io/client-go/listers/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reconciler struct {
	client.Client
	typed   typed.ConfigMapInterface
	dynamic dynamic.ResourceInterface
	pods    listers.PodLister
	started time.Time
	passes  int
	history []string
	pending []string
}

var (
	ctx = context.Background()
	key = client.ObjectKey{Name: "app"}
)

func newReconciler() *reconciler { return &reconciler{started: time.Now()} }
