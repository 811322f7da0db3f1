package cause

import (
	"cmp"
	"path"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// closing lists the steps by which a loop closes.
func (f *Finding) closing(n *graph.Node) []string {
	w := n.Writer
	start, write := "reconcile", "write"
	if w.Site != nil {
		entry := code.Holder(stacks.Short(f.books.Code.Last(w.Site.Entry).Function))
		start, write = strings.TrimPrefix(path.Ext(entry), "."), cmp.Or(f.Call, w.Site.Call(), write)
	} else if w.Side.Steps[0].Subresource() == "status" {
		write = "status write"
	}
	steps := []string{start, write + " " + n.Kind()}
	for _, name := range n.Writers() {
		if name != w.Manager && w.Named() {
			steps = append(steps, name+" writes")
		} else if name != w.Manager {
			steps = append(steps, "the other writes")
		}
	}
	return append(steps, route(w.Process, n, w.Controller, w.Site))
}

var routes = map[code.Wake]string{
	code.ByOwnObject: "watch event on its own object", code.ByOwnedObject: "watch event on an owned object",
	code.ByMappedWatch: "watch event through a mapped watch", code.ByHandler: "watch event through a handler",
}

// route says how a flow's events reach a controller, where the data shows it. The site may be nil.
func route(p *measure.Process, n *graph.Node, c *measure.Controller, site *measure.Site) string {
	commonest := code.ByOwnObject
	for wake := code.ByOwnObject; wake.IsEvent(); wake++ {
		if p.Wakes[wake] > p.Wakes[commonest] {
			commonest = wake
		}
	}
	switch m := n.Members[0]; {
	case site != nil && site.Part.Kind == code.Handler:
		return "watch event, handled in place"
	case site != nil && site.Part.Kind == code.Goroutine:
		return "watch event, with no queue"
	case n.OnTimer, c.OnTimer() && !c.Occupied() && p.EventWakes() == 0:
		return "requeue timer"
	case c.Serves(m.Kind):
		return routes[code.ByOwnObject]
	case p.Wakes[commonest] > 0:
		return routes[commonest]
	case c.Serves(m.OwnerKind()) && p.Mentions(m.Key) == 0:
		return routes[code.ByOwnedObject]
	}
	return "watch event"
}
