package text

import (
	"io"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/safetext"
)

// Table writes rows in aligned columns. Nothing is cut or wrapped, so that it can be piped.
func Table(w io.Writer, header []string, rows [][]string, o Options) error {
	s := newScreen(o)
	s.table(header, rows, nil)
	return s.flush(w)
}

// minColumn is the width below which cutting a column makes it useless.
const minColumn = 14

// table cuts the widest of the elastic columns until it fits the screen.
func (s *screen) table(header []string, rows [][]string, elastic []int) {
	cells := make([][]string, 0, 1+len(rows))
	var widths []int
	for _, row := range append([][]string{header}, rows...) {
		row = slices.Clone(row)
		for i, cell := range row {
			if cell == "" {
				cell = "-"
			}
			if i == len(widths) {
				widths = append(widths, 0)
			}
			row[i] = safetext.Line(cell)
			widths[i] = max(widths[i], safetext.Width(row[i]))
		}
		cells = append(cells, row)
	}
	excess := -s.Width - 2
	for _, w := range widths {
		excess += w + 2
	}
	for ; excess > 0 && len(elastic) > 0 && !s.Verbose; excess-- {
		widest := slices.MaxFunc(elastic, func(a, b int) int { return widths[a] - widths[b] })
		if widths[widest] <= minColumn {
			break
		}
		widths[widest]--
	}
	for n, row := range cells {
		var line strings.Builder
		for i, cell := range row {
			cell = shorten(cell, widths[i])
			line.WriteString(s.paint(cellStyle(n, cell), cell))
			line.WriteString(strings.Repeat(" ", widths[i]+2-safetext.Width(cell)))
		}
		s.lines = append(s.lines, strings.TrimRight(line.String(), " "))
	}
}

// shorten cuts out the middle, because the ends of names and field paths tell them apart.
func shorten(cell string, width int) string {
	if safetext.Width(cell) <= width {
		return cell
	}
	runes := []rune(cell)
	tail := string(runes[len(runes)-min(width/3, len(runes)):])
	return safetext.Truncate(cell, width-safetext.Width(tail)) + tail
}

func cellStyle(row int, cell string) style {
	if row == 0 {
		return cyan
	}
	return map[string]style{"unhealthy": red, "healthy": green, "inconclusive": yellow}[cell]
}
