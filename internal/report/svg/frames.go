package svg

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// Lengths are in pixels. The script reads them from the data.
const (
	pageWidth = 1100
	left      = 28
	span      = pageWidth - left - 16
	rowHeight = 17
	charWidth = 6.65
	// A frame is drawn from minDrawn on, and one on the root-cause path never narrower than minPinned.
	minDrawn  = 1.0
	minPinned = 4.0
	// The graph ends below the deepest frame of minDeep, and unzoomed at maxRows:
	// thin towers would take most of the picture and say nothing.
	minDeep = 10.0
	maxRows = 32
	// maxNodes bounds the file's size. The narrowest frames are left out.
	maxNodes = 20000
)

// data is the tree as flame.js reads it.
type data struct {
	Layout       map[string]float64 `json:"layout"`
	Cores        bool               `json:"cores"`
	Differential bool               `json:"differential"`
	// Unit is the weight that 1 stands for in Nodes.
	Unit float64 `json:"unit"`
	// Strings holds names and classes.
	Strings []string `json:"strings"`
	// Nodes holds, depth first: depth, name, class, weight, weight before, and
	// the number on its pin, which is -1 for a frame that only leads to one.
	Nodes [][6]int `json:"nodes"`
}

// resolution is the number of units in the whole graph.
const resolution = 1e7

func (g Graph) drawFrames(c *canvas, pins map[*flame.Node]int) {
	root := g.tree.Root
	scale := 0.0
	if root.Width() > 0 {
		scale = span / root.Width()
	}
	rows, cut := 1, false
	g.tree.Walk(func(path []*flame.Node) bool {
		n := path[len(path)-1]
		deep := n.Pinned || n.Width()*scale >= minDeep && len(path) <= maxRows
		if deep {
			rows = max(rows, len(path))
		} else if n.Width()*scale >= minDeep {
			cut = true
		}
		return deep
	})

	// The root-cause path is drawn last, on top of the frames that it overlaps.
	var pinned canvas
	var draw func(n *flame.Node, x float64, row int)
	draw = func(n *flame.Node, x float64, row int) {
		width, y := n.Width()*scale, row*rowHeight
		if n.Pinned {
			g.drawFrame(&pinned, n, x, max(width, minPinned), y)
			if pins[n] > 0 {
				pinned.pin(x-11, float64(y)+8, pins[n])
			}
		} else if width >= minDrawn && row < rows {
			g.drawFrame(c, n, x, width, y)
		} else {
			return
		}
		for _, child := range n.Children {
			draw(child, x, row+1)
			x += child.Width() * scale
		}
	}
	fmt.Fprintf(c, `<g class="graph" transform="translate(0,%d)">`+"\n", c.y)
	draw(root, left, 0)
	if cut {
		fmt.Fprintf(c, `<text class="note" x="%d" y="%d">%s</text>`+"\n", left, rows*rowHeight+11, "Deeper frames appear on zoom.")
	}
	// JSON spells out <, > and &, so it is plain text in XML and HTML alike.
	encoded, _ := json.Marshal(g.data(c.y, pins)) // Every number in it is finite.
	fmt.Fprintf(c, "%s</g>\n<metadata>%s</metadata>\n", pinned.String(), encoded)
	c.y += (rows + 1) * rowHeight
}

func (g Graph) drawFrame(c *canvas, n *flame.Node, x, width float64, y int) {
	fmt.Fprintf(c, `<g class="%s"><rect x="%.1f" y="%d" width="%.1f" height="%d" rx="2"/>`, g.class(n), x, y, max(width-0.6, 0.6), rowHeight-1)
	if text := label(n, int((width-6)/charWidth)); text != "" {
		fmt.Fprintf(c, `<text x="%.1f" y="%d">%s</text>`, x+4, y+12, escape(text))
	}
	c.WriteString("</g>\n")
}

// label is as much of a name as fits. A function loses its package first, then its receiver.
func label(n *flame.Node, chars int) string {
	if chars < 4 {
		return ""
	}
	name := safetext.Line(n.Function)
	if n.Kind >= flame.Own {
		name = stacks.Short(name)
		for _, separator := range []string{".", ")."} {
			if _, rest, ok := strings.Cut(name, separator); ok && safetext.Width(name) > chars {
				name = rest
			}
		}
	}
	return safetext.Truncate(name, chars)
}

var classes = map[flame.Kind]string{
	flame.Group: "group", flame.Trigger: "trigger", flame.Part: "part",
	flame.Own: "own", flame.Library: "library", flame.Runtime: "runtime",
}

func (g Graph) class(n *flame.Node) string {
	switch {
	case g.differential:
		return g.changeClass(n)
	case n.Pinned && n.Step > 0 && n.Weight == 0:
		return "unsampled"
	case n.Pinned && n.Step > 0:
		return "cause"
	}
	return classes[n.Kind]
}

func (g Graph) changeClass(n *flame.Node) string {
	if math.Abs(n.Weight-n.Before) <= max(2*g.tree.Noise(n), 0.05*n.Width()) {
		return "same"
	}
	direction, less, more := "grew", n.Before, n.Weight
	if less > more {
		direction, less, more = "shrank", more, less
	}
	switch {
	case less == 0:
		return direction + "3"
	case more > 2*less:
		return direction + "2"
	}
	return direction + "1"
}

func (g Graph) data(top int, pins map[*flame.Node]int) data {
	d := data{
		Cores: g.tree.Cores, Differential: g.differential, Unit: g.tree.Root.Width() / resolution,
		Layout: map[string]float64{
			"top": float64(top), "pageWidth": pageWidth, "left": left, "span": span, "rowHeight": rowHeight, "charWidth": charWidth,
			"minDrawn": minDrawn, "minPinned": minPinned, "minDeep": minDeep, "maxRows": maxRows,
		},
	}
	if d.Unit == 0 {
		d.Unit = 1
	}
	index := map[string]int{}
	intern := func(s string) int {
		i, ok := index[s]
		if !ok {
			i, index[s] = len(d.Strings), len(d.Strings)
			d.Strings = append(d.Strings, safetext.Line(s))
		}
		return i
	}
	floor, count := g.floor()
	d.Nodes = make([][6]int, 0, count)
	g.tree.Walk(func(path []*flame.Node) bool {
		n := path[len(path)-1]
		if n.Width() <= floor && !n.Pinned && n != g.tree.Root {
			return false
		}
		pin := pins[n]
		if n.Pinned && pin == 0 {
			pin = -1
		}
		d.Nodes = append(d.Nodes, [6]int{
			len(path) - 1, intern(n.Function), intern(g.class(n)), int(math.Round(n.Weight / d.Unit)), int(math.Round(n.Before / d.Unit)), pin,
		})
		return true
	})
	return d
}

// floor is the width that at most maxNodes nodes exceed, and count is about how many do.
func (g Graph) floor() (width float64, count int) {
	var widths []float64
	g.tree.Walk(func(path []*flame.Node) bool {
		widths = append(widths, path[len(path)-1].Width())
		return true
	})
	if len(widths) <= maxNodes {
		return 0, len(widths)
	}
	slices.Sort(widths)
	return widths[len(widths)-maxNodes-1], maxNodes
}
