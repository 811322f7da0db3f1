package prose_test

import (
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/prose"
)

func TestWording(t *testing.T) {
	list := func(names string) string { return prose.List(strings.Fields(names)) }
	for _, c := range []struct{ got, want string }{
		{list(""), ""},
		{list("a"), "a"},
		{list("a b"), "a and b"},
		// "And 1 more" would take the room of the name.
		{list("a b c d"), "a, b, c and d"},
		{list("a b c d e"), "a, b, c and 2 more"},

		{prose.Rate(123.4), "123"},
		{prose.Rate(1.26), "1.3"},
		{prose.Rate(0.126), "0.13"},

		{prose.Count(0, "key"), "0 keys"},
		{prose.Count(1, "key"), "1 key"},
		{prose.Count(2, "key"), "2 keys"},

		{prose.Seconds(0.025), "25 ms"},
		{prose.Seconds(2), "2 s"},
		{prose.Seconds(2.5), "2.5 s"},
		{prose.Seconds(90), "90 s"},
		{prose.Seconds(3600), "60 min"},
		{prose.Seconds(3 * 3600), "3 h"},

		{prose.Sentence(" \n"), ""},
		{prose.Sentence("it failed\n"), "it failed."},
		{prose.Sentence("it failed."), "it failed."},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
