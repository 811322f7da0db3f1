package match

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/measure"
)

// A log keeps naming a flow's objects if it does so this often, and once for so many changes. Logs are sampled.
const fewMentions, changesPerMention = 3, 20

// LogNames counts how often a process's log names a flow's objects or their owners. A few mentions count as none.
func LogNames(p *measure.Process, f *changes.Flow) (n int) {
	if len(p.Logs) == 0 {
		return 0
	}
	owners := map[*changes.Object]bool{}
	for _, m := range f.Members {
		n += p.Mentions(m.Key)
		for _, o := range m.Lineage()[1:] {
			if !owners[o] {
				owners[o], n = true, n+p.Mentions(o.Key)
			}
		}
	}
	if n < min(fewMentions, f.Count) || n < f.Count/changesPerMention {
		return 0
	}
	return n
}

// controllerOf returns a process's active controller that is named after a flow's kind or an owner's, or nil.
func controllerOf(p *measure.Process, f *changes.Flow) *measure.Controller {
	lineage := f.Members[0].Lineage()
	if !f.InStatus() {
		// A child is its owner's to make and to edit.
		lineage = slices.Concat(lineage[1:], lineage[:1])
	}
	for _, o := range lineage {
		for _, c := range p.Controllers {
			if c.Active() && c.Serves(o.Kind) {
				return c
			}
		}
	}
	return nil
}

// KindOf returns the kind that a controller is named after, if the capture has such a kind.
func (m *Matcher) KindOf(c *measure.Controller) string {
	if m.kindOf == nil {
		m.kindOf = map[string]string{}
	}
	kind, known := m.kindOf[c.Name]
	if !known {
		// "clusterrolebinding" must not be taken for a Role's controller, so the longest wins.
		for _, k := range slices.Sorted(slices.Values(m.Kinds)) {
			if len(k) > len(kind) && c.Serves(k) {
				kind = k
			}
		}
		m.kindOf[c.Name] = kind
	}
	return kind
}
