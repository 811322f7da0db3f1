package match

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
)

// commonWords name a role and not a program.
var commonWords = strings.Fields("manager controller controllers operator main app server deployment system k8s kube kubernetes bin")

// IsOwn reports whether a field manager's name speaks for its being the process.
func IsOwn(manager string, p *measure.Process) bool {
	points, _ := namePoints(manager, nil, p)
	return points >= likely
}

// FitsSpec is IsOwn for a pod that has not been captured.
func FitsSpec(manager string, pod inventory.Pod) bool { return IsOwn(manager, measure.Unmeasured(pod)) }

// IsUnlike reports whether a field manager's name speaks against its being the process.
func IsUnlike(manager string, p *measure.Process) bool {
	points, _ := namePoints(manager, nil, p)
	return points < 0 && len(p.Names()) > 0
}

// MayBeOwn reports whether a field manager could be a name that the process chose for itself.
func MayBeOwn(manager string, p *measure.Process) bool {
	points, _ := namePoints(manager, nil, p)
	return manager == "" || points > -telling
}

// namePoints weighs a manager's name as evidence that the process is that manager.
// others are the object's other managers.
func namePoints(manager string, others []string, p *measure.Process) (points int, reason string) {
	isNamed := func(name string) bool { return slices.Contains(p.Names(), name) }
	common := slices.Contains(commonWords, manager)
	switch {
	case isNamed(manager) && common:
		return likely, "its binary is called `" + manager + "`"
	case isNamed(manager):
		return telling, "it runs under the name `" + manager + "`"
	case convention.RunsLibrary(p.Pod.Binary, manager) || convention.RunsLibrary(p.Pod.ImageName(), manager):
		if len(p.CPU) == 0 { // A profile shows a Go program behind the shell.
			return likely, "it runs the sort of client that writes as `" + manager + "`"
		}
		return -2 * conclusive, ""
	case convention.IsComponent(manager) || convention.IsTool(manager) || p.Component != "":
		return -2 * conclusive, ""
	case manager == "Go-http-client" || manager == "unknown" || common && p.Pod.Binary == "":
		return hint, ""
	case resembles(manager, p):
		return likely, "the name `" + manager + "` resembles its own"
	case slices.ContainsFunc(others, isNamed):
		// The process writes these objects too, under its own name.
		return -conclusive, ""
	}
	own := measure.Words(p.Pod.Workload.Name + " " + p.Pod.Binary + " " + p.Pod.ImageName())
	if slices.ContainsFunc(tellingWords(manager), func(w string) bool { return len(w) > 3 && slices.Contains(own, w) }) {
		return 0, ""
	}
	// It may be a field owner of the operator's choosing, but mostly it is somebody else.
	return -likely, ""
}

// isPermittedClient reports whether a manager only names a client library, and the process, which is
// not seen to be written in Go, was captured because its roles allow such a writer's requests.
func isPermittedClient(manager string, p *measure.Process) bool {
	n := len(p.Statuses)
	permitted := n > 0 && p.Statuses[n-1].V.GetPermittedWriter()
	mayUse := !convention.IsTool(manager) || IsOwn(manager, p)
	return permitted && mayUse && convention.IsLibraryName(manager) && len(p.CPU) == 0
}

func tellingWords(name string) []string {
	return slices.DeleteFunc(measure.Words(name), func(w string) bool { return slices.Contains(commonWords, w) })
}

// resembles reports whether a manager's telling words all occur in the names around a process.
func resembles(manager string, p *measure.Process) bool {
	around := []string{p.Pod.Workload.Name, p.Pod.Container, p.Pod.Image}
	for _, c := range p.Controllers {
		around = append(around, c.Name)
	}
	known, words := measure.Words(strings.Join(around, " ")), tellingWords(manager)
	return len(words) > 0 && !slices.ContainsFunc(words, func(w string) bool { return !slices.Contains(known, w) })
}
