package scene

import (
	"path"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
)

// commonWords name a role and not a program.
var commonWords = strings.Fields("manager controller controllers operator main app server deployment system k8s kube kubernetes bin")

// Names returns the field managers that a process is likely to write as. By
// default that is its binary's name, which is mostly also its image's.
func Names(p *process.Process) []string {
	names := append([]string{p.Pod.Binary}, p.Pod.LeaseManagers...)
	for _, profile := range p.CPU[:min(1, len(p.CPU))] {
		names = append(names, profile.V.Binary)
	}
	if image, _, _ := strings.Cut(path.Base(p.Pod.Image), "@"); p.Pod.Binary == "" && p.Pod.Image != "" {
		image, _, _ = strings.Cut(image, ":")
		names = append(names, image)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// isKubernetes reports whether a manager is one of Kubernetes' own components.
func isKubernetes(manager string) bool {
	return slices.Contains([]string{
		"kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "clusterrole-aggregation-controller", "k3s",
	}, manager)
}

// resembles reports whether a manager's telling words all occur in the names around a process.
func resembles(manager string, p *process.Process) bool {
	around := strings.Join([]string{p.Pod.Workload.Name, p.Pod.Container, p.Pod.Image}, " ")
	for _, c := range p.Controllers {
		around += " " + c.Name
	}
	known := process.Words(around)
	telling := slices.DeleteFunc(process.Words(manager), func(w string) bool { return slices.Contains(commonWords, w) })
	return len(telling) > 0 && !slices.ContainsFunc(telling, func(w string) bool { return !slices.Contains(known, w) })
}

// nameOdds weighs a manager's name as evidence that the process is that manager.
// others are the object's other managers.
func nameOdds(manager string, others []string, p *process.Process) (odds int, reason string) {
	names := Names(p)
	common := slices.Contains(commonWords, manager)
	switch {
	case slices.Contains(names, manager) && common:
		return likely, "its binary is called `" + manager + "`"
	case slices.Contains(names, manager):
		return telling, "it runs under the name `" + manager + "`"
	case isKubernetes(manager) || churn.IsTool(manager):
		return -2 * conclusive, ""
	case manager == "Go-http-client" || manager == "unknown" || common && p.Pod.Binary == "":
		return hint, ""
	case resembles(manager, p):
		return likely, "the name `" + manager + "` resembles its own"
	case slices.ContainsFunc(others, func(other string) bool { return slices.Contains(names, other) }):
		// The process writes these objects too, under its own name.
		return -conclusive, ""
	}
	own := process.Words(p.Pod.Workload.Name + " " + p.Pod.Binary + " " + path.Base(p.Pod.Image))
	if slices.ContainsFunc(process.Words(manager), func(w string) bool { return len(w) > 3 && slices.Contains(own, w) && !slices.Contains(commonWords, w) }) {
		return 0, ""
	}
	// It may be a field owner of the operator's choosing, but mostly it is somebody else.
	return -likely, ""
}
