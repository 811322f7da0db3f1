package auth

import (
	"crypto/sha256"
	"slices"
	"strings"
	"testing"
)

const secret = "0123456789abcdef"

func TestParseTokens(t *testing.T) {
	table, err := parseTokens("\ufeff# who may call\r\n\r\n" + secret + "\tteam  read,silence shop,arn:cluster/east/mail # until May\r\n")
	g := table[sha256.Sum256([]byte(secret))]
	if err != nil || len(table) != 1 || g.user != "team" || !slices.Equal(g.rights, []Right{Read, Silence}) || !slices.Equal(g.areas, []area{{"", "shop"}, {"arn:cluster/east", "mail"}}) {
		t.Errorf("got %v, %v", table, err)
	}
	for text, advice := range map[string]string{
		secret:                                     "want TOKEN NAME",
		"short team read":                          "16 characters",
		secret + " caf\xe9 read":                   "not UTF-8",
		secret + " team reader":                    "third column",
		secret + " team read, write":               "no space after a comma",
		secret + " team read *":                    "CLUSTER/NAMESPACE",
		secret + " team read /shop":                "CLUSTER/NAMESPACE",
		secret + " team read prod-*/shop":          "CLUSTER/NAMESPACE",
		secret + " team backup east/*":             "limited to clusters",
		secret + " team read shop,":                "name each namespace",
		secret + " team write shop":                "cannot be limited",
		"a-rather-long-name read " + secret:        "third column",
		secret + " a read\n" + secret + " b write": "line 2",
	} {
		if _, err := parseTokens(text); err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v, want %q and no secret", text, err, advice)
		}
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add(secret + " team read,silence shop,east/*,*/mail # note\n")
	f.Fuzz(func(t *testing.T, text string) {
		table, _ := parseTokens(text)
		if _, ok := table[sha256.Sum256(nil)]; ok {
			t.Error("the empty token is admitted")
		}
		for _, g := range table {
			for _, right := range Rights {
				if all, _ := g.may(t.Context(), right, place{everyCluster: true}); all && !slices.Contains(g.areas, area{wildcard, wildcard}) {
					t.Errorf("%v has %s everywhere", g, right)
				}
			}
		}
	})
}
