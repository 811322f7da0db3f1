package mask

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// names replaces names word by word, so that a name that is built from another
// still is: a pod's from its Deployment's, a user's from its service account's.
type names struct {
	// whole holds every name, kind and fixed string as it is.
	whole map[string]bool
	// private holds the words of names, and kinds those that spell a kind, in lower case.
	private, kinds map[string]bool
	// alone holds the private words that are a name by themselves.
	alone map[string]bool
	// learnt and replaced spare the work for a string that comes again.
	learnt   map[string]bool
	replaced map[string]string

	words, addresses, digests numbers
}

func newNames() *names {
	return &names{
		whole: map[string]bool{}, private: map[string]bool{}, kinds: map[string]bool{}, alone: map[string]bool{},
		learnt: map[string]bool{}, replaced: map[string]string{}, words: numbers{}, addresses: numbers{}, digests: numbers{},
	}
}

var (
	word     = regexp.MustCompile(`[\pL\pN]+`)
	compound = regexp.MustCompile(`[\pL\pN]+(?:[._-]+[\pL\pN]+)*`)
	// mention is a name that shows as one in prose: a URL's host, a mail address, or a key in quotes.
	mention = regexp.MustCompile(`://(?:[^/@\s]*@)?([\w.-]+)|([\w.+-]+@[\w-]+\.[\w.-]+)|"([a-z0-9]+(?:[/-][a-z0-9.]+)+)"|serviceaccount:([\w.:-]+)|([\w.-]+\.svc)\b`)
	// plainNumber is an ordinal, a version or a quantity. A longer number may be an account's.
	plainNumber = regexp.MustCompile(`^(?:\d{1,4}(?:[mkmgt]i?|s|h)?|v\d+(?:(?:alpha|beta)\d+)?)$`)
)

// learn is a rewriter that changes nothing.
func (n *names) learn(r role, s string) string {
	switch r {
	case name:
		if !n.learnt[s] {
			n.whole[s], n.learnt[s] = true, true
			n.learnWords(s)
		}
	case kind:
		lower := strings.ToLower(s)
		n.whole[s], n.kinds[lower], n.kinds[lower+"s"] = true, true, true
	case fixed:
		n.whole[s] = true
	case prose:
		if strings.ContainsAny(s, `:@"`) || strings.Contains(s, ".svc") {
			for _, m := range mention.FindAllStringSubmatch(s, -1) {
				n.learnWords(strings.Join(m[1:], ""))
			}
		}
	}
	return s
}

func (n *names) learnWords(s string) {
	if strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == "" && strings.ToLower(s) != s {
		return // An env variable.
	}
	outside(s, func(part string) string {
		for _, c := range compound.FindAllString(strings.ToLower(part), -1) {
			for _, w := range word.FindAllString(c, -1) {
				if len(w) > 1 && !generic[w] && !plainNumber.MatchString(w) {
					n.private[w], n.alone[w] = true, n.alone[w] || w == s
				}
			}
		}
		return part
	}, func(special string) string { return special })
}

// replace is the rewriter that anonymizes.
func (n *names) replace(r role, s string) string {
	if r == kind || r == fixed || r == field && n.isSchema(s) || r == controller && !n.holdsName(s) {
		return s
	}
	out, ok := n.replaced[s]
	if !ok {
		out = outside(s, func(part string) string { return compound.ReplaceAllStringFunc(part, n.compound) }, n.special)
		n.replaced[s] = out
	}
	return out
}

// isSchema tells a key of the API from one that a user chose, which is in managedFields behind "f:".
func (n *names) isSchema(key string) bool {
	key = strings.TrimPrefix(key, "f:")
	plain := !strings.ContainsFunc(key, func(c rune) bool { return !unicode.IsLetter(c) })
	return plain && (!n.alone[key] || common[key])
}

func (n *names) compound(c string) string {
	// An everyday word that is only a part of some name stays where it stands alone.
	if lower := strings.ToLower(c); common[lower] && !n.alone[c] {
		return c
	}
	return word.ReplaceAllStringFunc(c, func(w string) string {
		lower := strings.ToLower(w)
		if !n.private[lower] || n.kinds[lower] {
			return w
		}
		switch standIn := n.standIn(lower); w {
		case lower:
			return standIn
		case strings.ToUpper(w):
			return strings.ToUpper(standIn)
		default:
			return "A" + standIn[1:]
		}
	})
}

// standIn counts in letters, since digits have a meaning: a few at the end are
// an ordinal, as in a scale-up, and others make a word look like a digest.
func (n *names) standIn(w string) string {
	stem := strings.TrimRight(w, "0123456789")
	if len(w)-len(stem) > 4 {
		stem = w
	}
	var letters []byte
	for i := n.words.of(stem); i > 0; i = (i - 1) / 26 {
		letters = append(letters, byte('a'+(i-1)%26))
	}
	slices.Reverse(letters)
	if strings.ContainsAny(stem, "0123456789") {
		return "anon0" + string(letters) + w[len(stem):]
	}
	return "anon" + string(letters) + w[len(stem):]
}

// holdsName reports whether some name is a part of a controller's, as when there is a controller for each object.
func (n *names) holdsName(s string) bool {
	words := word.FindAllStringIndex(s, 16)
	for i, first := range words {
		for _, last := range words[i:] {
			if part := s[first[0]:last[1]]; n.learnt[part] && len(words) > 1 && n.replace(name, part) != part {
				return true
			}
		}
	}
	return false
}

// special replaces an address or a digest by another of its shape, and keeps a convention.
func (n *names) special(s string) string {
	if strings.HasPrefix(s, "sha256:") {
		return fmt.Sprintf("sha256:%064x", n.digests.of(s))
	}
	dotted := strings.ReplaceAll(s, "-", ".")
	ip, err := netip.ParseAddr(dotted)
	if err != nil || ip.IsLoopback() || ip.IsUnspecified() {
		return s
	}
	i := n.addresses.of(dotted)
	if ip.Is6() {
		return fmt.Sprintf("2001:db8::%x", i)
	}
	// 198.18.0.0/15 is set aside for tests.
	address := netip.AddrFrom4([4]byte{198, 18 + byte(i>>16&1), byte(i >> 8), byte(i)}).String()
	if dotted != s {
		return strings.ReplaceAll(address, ".", "-")
	}
	return address
}

// outside rewrites the conventions, addresses and digests in s with one function and the rest with another.
func outside(s string, rest, inside func(string) string) string {
	var b strings.Builder
	done := 0
	for _, m := range conventions.FindAllStringIndex(s, -1) {
		b.WriteString(rest(s[done:m[0]]) + inside(s[m[0]:m[1]]))
		done = m[1]
	}
	return b.String() + rest(s[done:])
}
