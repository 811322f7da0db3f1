package watch

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestUnwatchedGroupsAreThoseThatNeedAPerson(t *testing.T) {
	l := newLedger(nil, "")
	for name, states := range map[string]map[string]*state{
		"secrets":                     {"": {reason: reasonForbidden}},
		"things.late.example.com":     {"": {reason: reasonForbidden}},
		"widgets.late.example.com":    {"": {reason: reasonForbidden}, "shop": {reason: reasonForbidden}},
		"things.narrowed.example.com": {"": {reason: reasonForbidden}, "shop": {}},
		"buckets.large.example.com":   {"": {reason: reasonCapped}},
		"deployments.apps":            {"": {reason: reasonInterrupted}},
	} {
		r := &resource{GroupResource: schema.ParseGroupResource(name)}
		l.entries[r.GroupResource] = &entry{r, states}
	}
	if _, _, known := l.unwatchedGroups(); known {
		t.Error("they are known before coverage has begun")
	}
	l.begin()
	forbidden, capped, known := l.unwatchedGroups()
	if !known || fmt.Sprint(forbidden, capped) != "[late.example.com] [large.example.com]" {
		t.Errorf("forbidden %v, capped %v, known %v", forbidden, capped, known)
	}
}
