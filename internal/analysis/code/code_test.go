package code

import (
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

func intern(t *stacks.Table, functions ...string) stacks.ID {
	var frames []stacks.Frame
	for _, f := range functions {
		frames = append(frames, stacks.Frame{Function: f})
	}
	return t.Intern(frames)
}

func TestSites(t *testing.T) {
	const (
		cr   = "sigs.k8s.io/controller-runtime/pkg/client."
		rest = "k8s.io/client-go/rest.(*Request).Do"
	)
	for want, client := range map[string][]string{
		"Update":       {cr + "(*client).Update", cr + "(*typedClient).Update", rest},
		"UpdateStatus": {"example.com/op/pkg/clientset/versioned/typed/shop/v1.(*widgets).UpdateStatus", rest},
		"PatchStatus":  {cr + "(*subResourceClient).Patch", "example.com/op/api.(*Widget).MarshalJSON"},
		"Create":       {"k8s.io/client-go/gentype.(*Client[go.shape.struct { a/b.C }]).Create", rest},
		"Delete":       {"k8s.io/client-go/dynamic.(*dynamicResourceClient).Delete", rest},
		"HTTP request": {"net/http.Get", "net/http.(*Client).Get"},
	} {
		table := stacks.NewTable()
		x := NewIndex(table, nil)
		site, ok := x.SiteOf(intern(table, append([]string{"myoperator/controllers.sync"}, client...)...))
		if !ok || site.Call() != want || len(x.Frames(site.Stack)) != 1 {
			t.Errorf("%v is %q at %v, want %s at the caller", client, site.Call(), x.Frames(site.Stack), want)
		}
	}
}

func TestLeaderElectionIsNobodysSite(t *testing.T) {
	table := stacks.NewTable()
	id := intern(table, "main.main", "k8s.io/client-go/tools/leaderelection.(*LeaderElector).tryAcquireOrRenew", "k8s.io/client-go/rest.(*Request).Do")
	if site, ok := NewIndex(table, nil).SiteOf(id); ok {
		t.Errorf("got %+v", site)
	}
}

func TestAWorkerIsKnownByItsQueue(t *testing.T) {
	table := stacks.NewTable()
	parked := intern(table, "example.com/op.run", "example.com/op.drain", "k8s.io/client-go/util/workqueue.(*Typed[...]).Get", "runtime.gopark")
	busy := intern(table, "example.com/op.run", "example.com/op.drain", "example.com/op.apply", "example.com/op.render")
	if got, want := NewIndex(table, []stacks.ID{parked}).PartOf(busy), (Part{Reconcile, "example.com/op.apply"}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGraft(t *testing.T) {
	recursion := slices.Repeat([]string{"encoding/json.encode"}, cutDepth-1)
	for _, c := range []struct {
		whole [][]string
		want  string
	}{
		{[][]string{{"op.run", "op.a", "encoding/json.Marshal", "encoding/json.encode"}}, "op.run op.a"},
		{[][]string{{"op.run", "op.a", "encoding/json.Marshal"}, {"op.run", "op.b", "encoding/json.Marshal"}}, "op.run …"},
		{[][]string{{"op.run", "op.a", "encoding/json.Marshal"}, {"op.run", "op.b", "encoding/json.Marshal", "encoding/json.encode"}}, "op.run op.b"},
		{[][]string{{"op.run", "op.a"}}, "…"},
	} {
		table := stacks.NewTable()
		cut := intern(table, append([]string{"encoding/json.Marshal"}, recursion...)...)
		ids := []stacks.ID{cut}
		for _, stack := range c.whole {
			ids = append(ids, intern(table, stack...))
		}
		frames := table.Frames(NewIndex(table, nil).Graft(ids, nil)[cut])
		var root []string
		for _, f := range frames[:len(frames)-cutDepth] {
			root = append(root, f.Function)
		}
		if got := strings.Join(root, " "); got != c.want {
			t.Errorf("from %v: root %q, want %q", c.whole, got, c.want)
		}
	}
}
