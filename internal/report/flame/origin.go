package flame

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// standard lists the top folders of the standard library. The lack of a dot
// would not do: "go mod init myoperator" makes paths without one too.
var standard = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin
	reflect regexp runtime slices sort strconv strings structs sync syscall text time unicode unique vendor weak`)

// kubernetes lists what is a library wherever its source lies.
var kubernetes = []string{"k8s.io/client-go/", "k8s.io/apimachinery/", "k8s.io/api/", "sigs.k8s.io/controller-runtime/"}

// origin tells whose code a frame is.
func origin(f stacks.Frame) Kind {
	top, _, _ := strings.Cut(stacks.Package(f.Function), "/")
	switch {
	// Assembly routines have no package, and "type:" marks what the compiler wrote.
	case top == f.Function, strings.HasPrefix(top, "type:"), slices.Contains(standard, top):
		return Runtime
	case strings.Contains(f.File, "@v"), strings.Contains(f.File, "vendor/"),
		slices.ContainsFunc(kubernetes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }):
		return Library
	}
	return Own
}

// origins remembers the origin of each frame of one table. It is Group where that is not known yet.
type origins []Kind

func (o *origins) of(table *stacks.Table, id stacks.FrameID) (stacks.Frame, Kind) {
	f := table.Frame(id)
	if missing := int(id) + 1 - len(*o); missing > 0 {
		*o = append(*o, make([]Kind, missing)...)
	}
	if (*o)[id] == Group {
		(*o)[id] = origin(f)
	}
	return f, (*o)[id]
}
