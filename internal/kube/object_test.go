package kube

import (
	"strings"
	"testing"
)

func FuzzObjectFlag(f *testing.F) {
	for _, seed := range []string{"", "shop/metrics", "shop/a.b", "metrics", "/metrics", "shop/", "a/b/c", "Shop/.."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var flag ObjectFlag
		if flag.Set(text) != nil {
			return
		}
		if flag.String() != text || flag.Given() && (flag.Namespace == "" || strings.Contains(flag.Name, "/")) {
			t.Errorf("%q was read as %#v", text, flag)
		}
	})
}
