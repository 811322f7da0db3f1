// Package related collects the objects that explain a pod: what owns it, where
// its limits come from, which webhooks it serves and what it may write.
package related

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/extract/sample"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const timeout = 20 * time.Second

type resource = schema.GroupVersionResource

type place struct {
	resource        resource
	namespace, name string
}

// Round is one look at the cluster. It reads and emits each object once, and
// is not safe for concurrent use.
type Round struct {
	client   dynamic.Interface
	redactor *redact.Redactor
	emit     func(*churnv1.Record)
	start    time.Time

	objects map[place]*unstructured.Unstructured
	lists   map[place][]unstructured.Unstructured
	sent    map[place]bool
	// unread holds the resources that exist but could not be read, and whether for want of rights.
	unread map[string]bool
	// missedRoles says that a role or a binding could not be read.
	missedRoles bool
}

// NewRound starts a round.
func NewRound(client dynamic.Interface, redactor *redact.Redactor, emit func(*churnv1.Record)) *Round {
	return &Round{
		client: client, redactor: redactor, emit: emit, start: time.Now(),
		objects: map[place]*unstructured.Unstructured{}, lists: map[place][]unstructured.Unstructured{},
		sent: map[place]bool{}, unread: map[string]bool{},
	}
}

// fetch emits one object and returns it, or nil.
func (r *Round) fetch(ctx context.Context, res resource, namespace, name string) *unstructured.Unstructured {
	key := place{res, namespace, name}
	o, ok := r.objects[key]
	if !ok {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		var err error
		if o, err = r.client.Resource(res).Namespace(namespace).Get(limited, name, metav1.GetOptions{}); err == nil {
			r.send(res, o)
		}
		r.objects[key] = o
		r.check(ctx, res, err)
	}
	return o
}

// list emits nothing. It is for resources that a cluster has few of.
func (r *Round) list(ctx context.Context, res resource, namespace, selector string) []unstructured.Unstructured {
	key := place{res, namespace, selector}
	items, ok := r.lists[key]
	if !ok {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		list, err := r.client.Resource(res).Namespace(namespace).List(limited, metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"})
		if err == nil {
			items = list.Items
		}
		r.lists[key] = items
		r.check(ctx, res, err)
	}
	return items
}

func (r *Round) sendAll(ctx context.Context, res resource, namespace, selector string) {
	for _, o := range r.list(ctx, res, namespace, selector) {
		r.send(res, &o)
	}
}

// check makes no gap of roles, which only sharpen a report and which few may read.
func (r *Round) check(ctx context.Context, res resource, err error) {
	switch {
	case err == nil || apierrors.IsNotFound(err) || ctx.Err() != nil:
	case res.Group == roles.Group:
		r.missedRoles = true
	default:
		r.unread[res.Resource] = apierrors.IsForbidden(err)
	}
}

func (r *Round) send(res resource, o *unstructured.Unstructured) {
	key := place{res, o.GetNamespace(), o.GetName()}
	if r.sent[key] {
		return
	}
	r.sent[key] = true
	var object *churnv1.Object
	data, err := o.MarshalJSON()
	if err == nil {
		object, err = objdiff.Snapshot(r.redactor, string(data), &churnv1.ObjectRef{Group: res.Group, Version: res.Version, Resource: res.Resource})
	}
	if err == nil {
		err = sample.Reduce(object)
	}
	if err != nil {
		r.unread[res.Resource] = false
		return
	}
	r.emit(&churnv1.Record{TimeUnixNano: time.Now().UnixNano(), Signal: &churnv1.Record_Object{Object: object}})
}

// items returns the objects in a list field, not copies of them.
func items(o *unstructured.Unstructured, field string) (objects []map[string]any) {
	list, _ := o.Object[field].([]any)
	for _, item := range list {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func text(object map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(object, path...)
	return s
}

// Close emits one gap for all that could not be read.
func (r *Round) Close() {
	if len(r.unread) == 0 {
		return
	}
	gap := &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_SCRAPE, EndUnixNano: time.Now().UnixNano(),
		Reason: "some of the pods' context could not be read: " + strings.Join(slices.Sorted(maps.Keys(r.unread)), ", "),
	}
	if slices.Contains(slices.Collect(maps.Values(r.unread)), true) {
		gap.Advice = "It takes get and list on those resources, and tells who leads, which webhooks a pod serves and where a limit came from."
	}
	r.emit(&churnv1.Record{TimeUnixNano: r.start.UnixNano(), Signal: &churnv1.Record_Gap{Gap: gap}})
}
