package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

// named is how a sentence begins with a controller, which may be unknown.
func named(c *process.Controller) string {
	if c == nil {
		return "The operator"
	}
	if strings.Contains(strings.ToLower(c.Name), "controller") {
		return "`" + c.Name + "`"
	}
	return "Controller " + c.Name
}

// objectsPhrase names objects for a sentence, with a space before.
func objectsPhrase(objects []report.Object) string {
	switch len(objects) {
	case 0:
		return ""
	case 1:
		return " " + KeyOf(objects[0]).String()
	}
	return " " + strings.Join(strings.Fields(fmt.Sprintf("%d %s objects", len(objects), objects[0].Kind)), " ")
}

// subject names a loop's objects: "ConfigMap a/b", or "57 Notebook objects".
func subject(l *scene.Loop) string {
	var kinds []string
	objects := map[*churn.Object]bool{}
	for _, twin := range l.WithTwins() {
		if !slices.Contains(kinds, twin.Kind()) {
			kinds = append(kinds, twin.Kind())
		}
		for _, m := range twin.Members {
			objects[m.Object] = true
		}
	}
	if len(objects) == 1 {
		return l.Members[0].String()
	}
	return fmt.Sprintf("%d %s objects", len(objects), prose.List(kinds))
}

// writer names who writes a loop.
func writer(l *scene.Loop) string { return cmp.Or(managers(writersOf(l)), "an unknown writer") }

// managers lists field managers as code, since most are called by a common noun.
func managers(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "`" + name + "`"
	}
	return prose.List(quoted)
}

// often says how often a loop's objects change: a rate, or a count where the events have no times.
func often(l *scene.Loop) string {
	if steps, _ := counts(l); l.TotalRate() == 0 {
		return fmt.Sprintf("%d times", steps)
	}
	return prose.Rate(l.TotalRate()) + " times a second"
}
