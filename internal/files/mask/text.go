package mask

import (
	"regexp"
	"strings"
)

var (
	// enumShape is how Kubernetes spells kinds, reasons and phases.
	enumShape = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,63}$`)
	// conditionShape also takes a condition's type that has a domain.
	conditionShape = regexp.MustCompile(`^(?:[a-z0-9.-]+/)?[A-Z][A-Za-z0-9_]{0,63}$`)
	// flagShape has a group for a flag's name, and one for its value. A longer name after
	// a single dash may be a letter and its value, as in mysql's -pPASSWORD.
	flagShape = regexp.MustCompile(`(?s)^(--[a-z][a-z0-9_.-]{0,62}|-[A-Za-z])(?:=(.*))?$`)
)

// text masks a string in an object or in a change. This is the allow-list for values.
func (w *rewriter) text(at place, s string) string {
	if s == "" || constants[s] || timeShape.MatchString(s) || w.reveals(at) {
		return s
	}
	if !at.opaque {
		if out, ok := w.byField(at, s); ok {
			return out
		}
	}
	// A string of digits that never changes is more likely a PIN or an account than a counter.
	isMeasure := at.changed || at.isResource() || at.keepsNumbers() && strings.Trim(s, "0123456789.-") != ""
	if number, ok := w.quantity(at, s); ok && isMeasure {
		return number
	}
	switch {
	case at.isArguments() && at.involved:
		return w.argument(s)
	case at.involved && at.key() == "name" && (runtimeSettings[s] || w.isKeptField(s)):
		return w.withoutNames(s)
	case at.isName() && !at.opaque:
		return w.name(s)
	case enums[s] && !at.opaque, at.keepsNumbers() && measureShape.MatchString(s):
		return s
	case w.uids[s]:
		return w.uid(s)
	case at.changed && isSentence(s), at.key() == "message" && !at.opaque:
		return w.sentence(at, s)
	}
	return w.standIns.value(s)
}

// byField masks the fields whose meaning Kubernetes fixes. It reports false for any other.
func (w *rewriter) byField(at place, s string) (string, bool) {
	isAllowedState := at.involved && conditionShape.MatchString(s) || at.builtin && enumShape.MatchString(s)
	if at.isState() && isAllowedState {
		return s, true
	}
	switch key := at.key(); {
	case key == "kind", key == "apiVersion", key == "apiGroup", key == "apiGroups", key == "apiVersions",
		key == "resources", key == "operations" && s == "*", key == "scope" && s == "*", key == "subresource":
		return w.typeName(s), true
	case key == "verbs" && (verbs[s] || s == "*"):
		return s, true
	case key == "resourceVersion" && at.parent() == "metadata":
		return w.resourceVersion(s), true
	case key == "manager" && at.parent() == "managedFields":
		return w.manager(s), true
	case key == "key" && at.parent() == "matchExpressions":
		return w.key(at, s), true
	case key == "image" && at.context:
		return w.image(s), true
	case key == "imageID":
		return w.name(s[max(0, strings.Index(s, "sha256:")):]), true
	case key == "holderIdentity":
		// client-go's leader election puts the pod's name first.
		pod, id, hasID := strings.Cut(s, "_")
		if hasID {
			return w.name(pod) + "_" + w.standIns.value(id), true
		}
		return w.name(s), true
	case key == "vpaUpdates", key == "kubernetes.io/limit-ranger":
		return w.structured(s, limitNotes, w.standIns.number), true
	}
	return "", false
}

// argument keeps a flag's name, and a value that is plainly a setting.
func (w *rewriter) argument(s string) string {
	m := flagShape.FindStringSubmatch(s)
	switch {
	case m == nil:
		return w.standIns.value(s)
	case m[2] == "" || isSetting(m[2]):
		return w.withoutNames(s)
	}
	return w.withoutNames(m[1]) + "=" + w.standIns.value(m[2])
}

// maxSentence is the length of the longest changed value that objdiff does not cut.
const maxSentence = 240

// isSentence reports whether a changed value may have a time, a count or a UID among other text.
func isSentence(s string) bool {
	hasParts := strings.ContainsAny(s, " %") || fraction.MatchString(s) || timeOrUUID.MatchString(s)
	return hasParts && len(s) <= maxSentence && !strings.Contains(s, "\n")
}

var (
	fraction   = regexp.MustCompile(`^\d+/\d+$`)
	timeOrUUID = regexp.MustCompile(timePattern + `|-[0-9a-f]{4}-[0-9a-f]{12}`)
)

// sentence masks a message in an object. Its numbers keep their order, so that "3 of 10" is still progress.
func (w *rewriter) sentence(at place, s string) string {
	number := func(text string) string {
		m := quantityShape.FindStringSubmatch(text)
		switch {
		case m == nil || !at.changed:
			return w.standIns.number(text)
		case m[3] == "%" && len(m[2]) <= 5:
			return text
		}
		return w.ranks.of(m[2]) + m[3]
	}
	if at.opaque {
		return w.structured(s, nil, number)
	}
	return w.structured(s, apiErrors, number)
}
