package export

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// writeFolded writes a line for each stack: its frames between semicolons, then its nanoseconds.
func writeFolded(w io.Writer, in input) error {
	out := bufio.NewWriterSize(w, 1<<16)
	var line []byte
	var ends []int // where in line the frame of each depth ends
	in.tree().Walk(func(path []*flame.Node) bool {
		depth, n := len(path)-1, path[len(path)-1]
		if depth <= 1 {
			// The root has a line of its own only for samples without a stack.
			line = line[:0]
		} else {
			line = append(line[:ends[depth-1]], ';')
		}
		line = append(line, strings.ReplaceAll(safetext.Line(n.Function), ";", `\x3b`)...)
		ends = append(ends[:depth], len(line))
		if n.Self != 0 {
			_, _ = fmt.Fprintf(out, "%s %d\n", line, n.Self) // Flush reports the error.
		}
		return true
	})
	return out.Flush()
}
