package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
)

// need is something that a capture lacks of one process.
type need struct {
	p *measure.Process
	// what names the signal. Without it, advice is the whole line.
	what, advice string
	// topic joins whole lines that differ only in the pod that they name.
	topic string
}

// oncePerWorkload words each need once for all of a workload's pods, with the advice for the first of them.
func oncePerWorkload(needs []need) (lines []string) {
	type sameNeed struct {
		workload         inventory.Key
		container, topic string
	}
	for _, group := range grouped(needs, func(n need) sameNeed {
		return sameNeed{n.p.Pod.Workload, n.p.Pod.Container, cmp.Or(n.what, n.topic, n.advice)}
	}) {
		first := group[0]
		if first.what == "" {
			lines = append(lines, first.advice)
			continue
		}
		name := nameOf(first.p)
		name = strings.ToLower(name[:1]) + name[1:]
		if pods := distinct(mapped(group, func(n need) string { return n.p.Name() })); len(pods) > 1 {
			w := first.p.Pod.Workload
			name = fmt.Sprintf("%d pods of %s %s", len(pods), w.Kind, strings.TrimPrefix(w.Namespace+"/"+w.Name, "/"))
		}
		hasSibling := func(n need) bool { return n.p.Name() == first.p.Name() && n.p.Pod.Container != first.p.Pod.Container }
		if slices.ContainsFunc(needs, hasSibling) {
			name += " [" + first.p.Pod.Container + "]"
		}
		lines = append(lines, fmt.Sprintf("%s of %s: %s", first.what, name, first.advice))
	}
	return lines
}

// grouped gathers the items that have one key, in the order in which the keys first come.
func grouped[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, ok := index[k]; !ok {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}
