package redact

import "strings"

// hint is what a key's name says of its value.
type hint struct {
	grade grade
	// inner names, such as token-service, go on after the telling word, and may be an object's.
	inner bool
	// section keys pass their grade only to fields such as value.
	section bool
}

// readKey returns a key's hint and its last word. It runs on every key of every
// event, so it makes one pass and does not allocate.
func readKey(key string) (h hint, last string) {
	var found *term
	after := content
	for start, end := nextWord(key, 0); start < end; start, end = nextWord(key, end) {
		if start > 0 && key[start-1] == '/' && (found == nil || after != content || h.inner) {
			found = nil // An annotation's domain says nothing of its value.
		}
		last = key[start:end]
		t := termAt(key, start, end)
		switch {
		case t != nil && (found == nil || t.last > ifRandom || after == about || t.text == "key"):
			found, after, h = t, content, hint{grade: t.last, section: t.section, inner: t.text == "secrets"}
		case found != nil:
			switch r := roleOf(last); {
			case r == content:
				after, h = r, hint{grade: found.last}.itself()
			case r != unknown:
				after = about
			case after != about:
				after, h = r, hint{grade: found.inner, inner: true, section: found.inner < likely}
			}
		}
	}
	if found == nil || after == about || strings.Contains(key, "checksum") {
		return hint{}, last
	}
	if found.last >= unlessName && h.grade < unlessPath && !strings.ContainsFunc(key, isLower) {
		h.grade = unlessPath // A variable such as JWT_SECRET holds the thing itself.
	}
	return h, last
}

func hintOf(key string) hint {
	h, _ := readKey(key)
	return h
}

// itself is the hint for a credential's content, which is not a Secret's name.
func (h hint) itself() hint {
	if h.grade == unlessName || h.grade == unlessLongName {
		h.grade = unlessPath
	}
	return hint{grade: h.grade}
}

func (h hint) or(other hint) hint {
	if other.grade > h.grade {
		return other
	}
	return h
}

// field returns the hint for a field of a map that has the hint h. own and last come from readKey.
func (h hint) field(own hint, last string) hint {
	if h.grade == plain || own.grade > ifRandom && !own.inner {
		return own
	}
	switch r := roleOf(last); {
	case r == content:
		return own.or(h.itself())
	case r != unknown, h.section:
		return own
	case h.grade == unlessName:
		return own.or(hint{grade: unlessLongName})
	}
	return own.or(hint{grade: h.grade})
}

// isValue reports whether a key with this last word can be the second half of a pair.
func isValue(last string) bool {
	return len(last) >= 3 && len(last) <= 7 && (last[0]|0x20 == 'v' || endsIn(last, "data") || endsIn(last, "content")) && roleOf(last) == content
}

// isLabel reports whether a key with this last word can be the first half.
func isLabel(last string) bool { return isKey(last) || roleOf(last) == label }

func isKey(last string) bool { return len(last) == 3 && endsIn(last, "key") }
