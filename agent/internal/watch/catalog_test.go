package watch

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestTheTargetsGroupsComeBeforeTheCap(t *testing.T) {
	var resources []*resource
	for group, size := range map[string]int{"": 9, "apps": 1, "a.cloud.example": 9, "bound.example": 9, "db.shop.example": 9, "small.example": 2} {
		for range size {
			resources = append(resources, &resource{GroupResource: schema.GroupResource{Group: group}})
		}
	}
	prioritise(resources, []string{"bound.example"}, []string{"shop-operator-0"}, 100)
	var groups []string
	for _, r := range resources {
		groups = append(groups, r.Group)
	}
	if got, want := slices.Compact(groups), []string{"bound.example", "", "apps", "db.shop.example", "small.example", "a.cloud.example"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
