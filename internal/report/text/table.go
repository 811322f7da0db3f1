package text

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report/safetext"
)

// Table writes rows in aligned columns. Nothing is cut or wrapped, so that it can be piped.
func Table(w io.Writer, header []string, rows [][]string, o Options) error {
	s := newScreen(o)
	s.table(header, rows)
	return s.flush(w)
}

// TableWithNotes is [Table] with an indented line below each row whose note is not empty.
func TableWithNotes(w io.Writer, header []string, rows [][]string, notes []string, o Options) error {
	s := newScreen(o)
	s.table(header, rows)
	for i, note := range slices.Backward(notes) {
		if note != "" {
			s.lines = slices.Insert(s.lines, i+2, "  "+safetext.Line(note))
		}
	}
	return s.flush(w)
}

// table writes a line for the header and for each row, and returns their greatest width.
func (s *screen) table(header []string, rows [][]string) int {
	cells := make([][]string, 0, 1+len(rows))
	var widths []int
	for _, row := range append([][]string{header}, rows...) {
		row = slices.Clone(row)
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			row[i] = safetext.Line(cmp.Or(cell, "-"))
			widths[i] = max(widths[i], safetext.Width(row[i]))
		}
		cells = append(cells, row)
	}
	for n, row := range cells {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(s.paint(cellStyle(n, cell), cell))
			line.WriteString(strings.Repeat(" ", widths[i]+2-safetext.Width(cell)))
		}
		s.lines = append(s.lines, strings.TrimRight(line.String(), " "))
	}
	total := -2
	for _, w := range widths {
		total += w + 2
	}
	return total
}

func cellStyle(row int, cell string) style {
	if row == 0 {
		return cyan
	}
	return map[string]style{"unhealthy": red, "healthy": green, "inconclusive": yellow}[cell]
}
