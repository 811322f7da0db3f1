package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// cluster is what the input's objects say about pods.
type cluster struct {
	// pods holds them by name, and then by namespace.
	pods map[string]map[string]*pod
	// controllers maps a ReplicaSet or a Job to its own controller, each as "Kind/name".
	controllers map[[2]string]string
}

type pod struct {
	node, controller, templateHash string
	// main is the container that is meant when none is named.
	main   string
	images map[string]string
}

func newCluster() *cluster {
	return &cluster{pods: map[string]map[string]*pod{}, controllers: map[[2]string]string{}}
}

func (c *cluster) learn(o *object) {
	switch o.group + "/" + o.kind {
	case "apps/ReplicaSet", "batch/Job":
		if owner := controllerOf(gjson.Get(o.json, "metadata")); strings.HasPrefix(owner, "Deployment/") || strings.HasPrefix(owner, "CronJob/") {
			c.controllers[[2]string{o.namespace, o.kind + "/" + o.name}] = owner
		}
	case "/Pod":
		if c.pods[o.name] == nil {
			c.pods[o.name] = map[string]*pod{}
		}
		if c.pods[o.name][o.namespace] == nil || c.pods[o.name][o.namespace].node == "" {
			c.pods[o.name][o.namespace] = podOf(gjson.Parse(o.json))
		}
	}
}

func podOf(v gjson.Result) *pod {
	meta := v.Get("metadata")
	p := &pod{
		node: own(v.Get("spec.nodeName").Str), controller: controllerOf(meta),
		templateHash: own(meta.Get("labels.pod-template-hash").Str), images: map[string]string{},
	}
	var names []string
	for _, container := range v.Get("spec.containers").Array() {
		name := own(container.Get("name").Str)
		names, p.images[name] = append(names, name), own(container.Get("image").Str)
	}
	p.main = mainContainer(names, own(meta.Get(`annotations.kubectl\.kubernetes\.io/default-container`).Str))
	return p
}

// mainContainer goes by kubectl's annotation, then by kubebuilder's name, then past proxies.
func mainContainer(names []string, annotated string) string {
	for _, fits := range []func(string) bool{
		func(name string) bool { return name == annotated },
		func(name string) bool { return name == "manager" },
		func(name string) bool { return !strings.HasSuffix(name, "-proxy") },
		func(string) bool { return true },
	} {
		if i := slices.IndexFunc(names, fits); i >= 0 {
			return names[i]
		}
	}
	return ""
}

func controllerOf(meta gjson.Result) string {
	owner := meta.Get("ownerReferences.#(controller==true)")
	if !owner.Exists() {
		return ""
	}
	return own(owner.Get("kind").Str + "/" + owner.Get("name").Str)
}

// target describes a container as far as the objects do.
func (c *cluster) target(at place) *churnv1.Target {
	t := &churnv1.Target{Namespace: own(at.namespace), Pod: own(at.pod), Container: own(at.container)}
	if namesakes := c.pods[at.pod]; at.namespace == "" && len(namesakes) == 1 {
		for t.Namespace = range namesakes {
		}
	}
	if m := deploymentPod.FindStringSubmatch(t.Pod); m != nil {
		t.Workload = "Deployment/" + m[1]
	}
	p := c.pods[at.pod][t.Namespace]
	if p == nil {
		return t
	}
	t.Container = cmp.Or(t.Container, p.main)
	t.Node, t.Image = p.node, p.images[t.Container]
	t.Workload = cmp.Or(c.controllers[[2]string{t.Namespace, p.controller}], p.controller, t.Workload)
	if set, ok := strings.CutPrefix(t.Workload, "ReplicaSet/"); ok && strings.HasSuffix(set, "-"+p.templateHash) {
		t.Workload = "Deployment/" + strings.TrimSuffix(set, "-"+p.templateHash)
	}
	return t
}

// own copies s out of its document, as the valid UTF-8 that protobuf requires.
func own(s string) string { return strings.Clone(strings.ToValidUTF8(s, "\uFFFD")) }
