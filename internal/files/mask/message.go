package mask

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// message masks a log line's text or an API server's reply.
func (w *rewriter) message(s string) string {
	out, ok := w.texts[s]
	if !ok {
		out = w.structured(s, apiErrors, w.standIns.number)
		w.texts[s] = out
	}
	return out
}

// errorText is message, unless the user has revealed the errors.
func (w *rewriter) errorText(s string) string {
	if w.reveal.errors {
		return w.withoutNames(s)
	}
	return w.message(s)
}

// structured keeps the parts of a text that match a template, and masks the rest. number masks a word with digits.
func (w *rewriter) structured(s string, templates []template, number func(string) string) string {
	type match struct {
		groups []string
		at     []int
	}
	var matches []match
	lower := strings.ToLower(s)
	for _, t := range templates {
		if strings.Contains(lower, t.anchor) {
			for _, at := range t.pattern().FindAllStringSubmatchIndex(s, -1) {
				matches = append(matches, match{t.pattern().SubexpNames(), at})
			}
		}
	}
	// Of two that overlap, the earlier wins, and then the longer.
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(a.at[0]-b.at[0], b.at[1]-a.at[1]) })

	var out strings.Builder
	done := 0
	for _, m := range matches {
		if m.at[0] < done {
			continue
		}
		out.WriteString(w.freeText(s[done:m.at[0]], number))
		done = m.at[0]
		for i, group := range m.groups {
			if start, end := m.at[2*i], m.at[2*i+1]; group != "" && start >= 0 {
				out.WriteString(s[done:start] + w.group(group, s[start:end]))
				done = end
			}
		}
		out.WriteString(s[done:m.at[1]])
		done = m.at[1]
	}
	return out.String() + w.freeText(s[done:], number)
}

var (
	// customResource is a plural with its API group.
	customResource = regexp.MustCompile(`^[a-z0-9]+s(?:\.[a-z0-9-]+){2,}$`)
	webhookName    = regexp.MustCompile(`^[a-z0-9-]+(?:\.[a-z0-9-]+){2,}$`)
)

// group masks the part of a template that varies.
func (w *rewriter) group(name, s string) string {
	switch {
	case name == "user":
		return w.user(s)
	case name == "path":
		path, _ := w.path(place{involved: true}, s)
		return path
	case name == "resource" && customResource.MatchString(s):
		return s
	case name == "resource":
		return w.typeName(s)
	case name == "webhook" && webhookName.MatchString(s) && !w.anonymize:
		return w.withoutNames(s)
	}
	return w.quoted(s)
}

// quoted masks what stands between quotes, which is mostly a name or a key of the form namespace/name.
func (w *rewriter) quoted(s string) string {
	if namespace, name, ok := strings.Cut(s, "/"); ok && (w.namespaces[namespace] || nameKey.MatchString(s)) {
		return w.name(namespace) + "/" + w.name(name)
	}
	return w.name(s)
}

const wordPattern = `[\pL\pN]+(?:[._-]+[\pL\pN]+)*`

var (
	nameKey = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9.-]*$`)
	// piece has a group for a time, one for the inside of each kind of quotes, and one for a word or a key.
	piece = regexp.MustCompile(
		`(` + timePattern + `)|\\?"([^"\\]*)\\?"|\B'([^' ]*)'\B|(` + wordPattern + `(?:/` + wordPattern + `|%)?)`)
)

// freeText masks text of no known structure. Its times stay. Its numbers and its names get stand-ins
// of their own, so that two errors that differ only in those still do. Each run of other words becomes one.
func (w *rewriter) freeText(s string, number func(string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range piece.FindAllStringSubmatchIndex(s, -1) {
		group := slices.IndexFunc([]int{1, 2, 3, 4}, func(i int) bool { return at[2*i] >= 0 }) + 1
		start, end := at[2*group], at[2*group+1]
		text, stands := s[start:end], true
		switch group {
		case 2, 3:
			text = w.quoted(text)
		case 4:
			text, stands = w.token(text, number)
		}
		if stands {
			out.WriteString(w.clauses(s[done:at[0]]) + s[at[0]:start] + text + s[end:at[1]])
			done = at[1]
		}
	}
	return out.String() + w.clauses(s[done:])
}

// token masks a word that is a name, a key or a number. It reports false for any other.
func (w *rewriter) token(s string, number func(string) string) (string, bool) {
	head, tail, hasSlash := strings.Cut(s, "/")
	switch {
	case hasSlash && w.namespaces[head]:
		return w.quoted(s), true
	case fraction.MatchString(s):
		return number(head) + "/" + number(tail), true
	case w.uids[s]:
		return w.uid(s), true
	case w.names[s] && strings.ContainsAny(s, "-."):
		return w.name(s), true
	case hasDigit(s):
		return number(s), true
	}
	return "", false
}

// punctuation is kept at the ends of a clause.
const punctuation = " :,.;()[]="

// clauses gives each link in a chain of errors one stand-in.
func (w *rewriter) clauses(s string) string {
	links := strings.Split(s, ": ")
	for i, link := range links {
		// The words of "3 of 10" tell progress.
		if words := strings.Trim(link, punctuation); words != "" && words != "of" && words != "out of" {
			start := len(link) - len(strings.TrimLeft(link, punctuation))
			standIn := prefix + "-" + w.standIns.label(words)
			// An error that speaks of the status may be the status write's own, which tells the failing call.
			if strings.Contains(strings.ToLower(words), "status") {
				standIn += "-status"
			}
			links[i] = link[:start] + standIn + link[start+len(words):]
		}
	}
	return strings.Join(links, ": ")
}
