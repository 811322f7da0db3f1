package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

// named is how a sentence begins with some workers.
func named(l *account.Ledger) string {
	switch {
	case l.Name == "":
		return "The operator"
	case strings.Contains(strings.ToLower(l.Name), "controller"):
		return "`" + l.Name + "`"
	}
	return "Controller " + l.Name
}

// objectsPhrase names objects for a sentence, after some words that are left out with them if there are none.
func objectsPhrase(lead string, objects []report.Object) string {
	switch len(objects) {
	case 0:
		return ""
	case 1:
		return lead + KeyOf(objects[0]).String()
	}
	return lead + strings.Join(strings.Fields(fmt.Sprintf("%d %s objects", len(objects), objects[0].Kind)), " ")
}

// subject names a loop's objects: "ConfigMap a/b", or "57 Notebook objects".
func subject(n *graph.Node) string {
	var kinds []string
	objects, unlisted := map[*changes.Object]bool{}, 0
	for _, twin := range n.WithTwins() {
		if !slices.Contains(kinds, twin.Kind()) {
			kinds = append(kinds, twin.Kind())
		}
		unlisted += twin.Unlisted()
		for _, m := range twin.Members {
			objects[m.Object] = true
		}
	}
	if len(objects)+unlisted == 1 {
		return n.Members[0].String()
	}
	return fmt.Sprintf("%d %s objects", len(objects)+unlisted, prose.List(kinds))
}

// writer names who writes a loop.
func writer(n *graph.Node) string { return cmp.Or(managers(writersOf(n)), "an unknown writer") }

// managers lists field managers as code, since most are called by a common noun.
func managers(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "`" + name + "`"
	}
	return prose.List(quoted)
}

// often says how often a loop's objects change: a rate, or a count where the events have no times.
func often(n *graph.Node) string {
	count := 0
	for _, twin := range n.WithTwins() {
		count += twin.Count
	}
	switch rate := n.TotalRate(); {
	case rate == 0:
		return fmt.Sprintf("%d times", count)
	case rate < 1:
		return "every " + prose.Seconds(1/rate)
	}
	return prose.Rate(n.TotalRate()) + " times a second"
}
