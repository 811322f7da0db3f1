package cause

import (
	"cmp"
	"path"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// closing lists the steps by which a loop closes.
func (q *inquiry) closing(l *scene.Loop) []string {
	t := l.Writer
	start, write := "pass", "write"
	if t.Site != nil {
		start, write = strings.TrimPrefix(path.Ext(stacks.Short(q.Code.Last(t.Site.Entry).Function)), "."), cmp.Or(t.Site.Call(), write)
	} else if t.Side.Steps[0].ViaStatus() {
		write = "status write"
	}
	steps := []string{start, write + " " + l.Kind()}
	for _, name := range l.Writers() {
		if name != t.Manager && t.Named() {
			steps = append(steps, name+" writes")
		} else if name != t.Manager {
			steps = append(steps, "the other writes")
		}
	}
	return append(steps, route(t.Process, l, t.Controller, t.Site))
}

// route says how a loop's events reach a controller, where the data shows it.
func route(p *process.Process, l *scene.Loop, c *process.Controller, site *process.Site) string {
	names := map[code.Wake]string{
		code.ByOwnObject: "watch event on its own object", code.ByOwnedObject: "watch event on an owned object",
		code.ByMappedWatch: "watch event through a mapped watch", code.ByHandler: "watch event through a handler",
	}
	m := l.Members[0]
	switch {
	case site != nil && site.Part.Kind == code.Informers:
		return "watch event, handled in place"
	case site != nil && site.Part.Kind == code.Goroutine:
		return "watch event, with no queue"
	case c != nil && c.OnTimer() && !c.Saturated() && p.EventWakes() == 0:
		return "requeue timer"
	}
	best := code.ByOwnObject
	for wake := code.ByOwnObject; wake.IsEvent(); wake++ {
		if p.Wakes[wake] > p.Wakes[best] {
			best = wake
		}
	}
	switch {
	case c != nil && c.Serves(m.Kind):
		return names[code.ByOwnObject]
	case p.Wakes[best] > 0:
		return names[best]
	case c != nil && m.Owner != nil && c.Serves(m.Owner.Kind) && p.Mentions(m.Key) == 0:
		return names[code.ByOwnedObject]
	}
	return "watch event"
}
