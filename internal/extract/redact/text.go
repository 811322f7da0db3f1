package redact

import (
	"strings"
)

// maxKey bounds each look backwards, which keeps Text linear.
const maxKey = 96

// span is the place of a credential in a text. The zero span is none.
type span struct{ start, end int }

// maxPasses bounds the passes over a text that has credentials.
const maxPasses = 8

// Text replaces what looks like a credential in s: values of telling keys and
// flags, passwords in URLs, private keys and well-known kinds of token. When
// there is none and no escaped line break, it makes one pass and allocates nothing.
func (r *Redactor) Text(s string) string { return r.text(s, 0) }

func (r *Redactor) text(s string, depth int) string {
	// A credential's own quotes and brackets can hide the next one, until it is replaced.
	for range maxPasses {
		next := r.pass(r.documents(s, depth))
		if next == s {
			break
		}
		s = next
	}
	return s
}

func (r *Redactor) pass(s string) string {
	var out strings.Builder
	var in blocks
	done := 0
	for i := 0; i < len(s); i++ {
		var found span
		switch c := s[i]; {
		case isAlnum(c):
			if i == 0 || !isWord(s[i-1]) {
				found = wellKnown(s, i)
			}
			for found.end == 0 && i+1 < len(s) && isAlnum(s[i+1]) {
				i++
			}
		case c == ':' && strings.HasPrefix(s[i:], "://"):
			found = urlPassword(s, i+3)
		case c == ':' || c == '=':
			found = assigned(s, i, &in)
		case c == '@' && (strings.HasPrefix(s[i:], "@tcp(") || strings.HasPrefix(s[i:], "@unix(")):
			found = mysqlPassword(s, max(done, i-2*maxKey), i)
		case c == '>':
			found = element(s, i)
		case c == '-' && (i == 0 || !isWord(s[i-1])):
			found = wellKnown(s, i)
		case in.depth > 0:
			found = in.item(s, i)
		}
		if found.end <= found.start {
			continue
		}
		out.WriteString(s[done:found.start])
		out.WriteString(r.hide(s[found.start:found.end]))
		done, i = found.end, found.end-1
	}
	if done == 0 {
		return s
	}
	out.WriteString(s[done:])
	return out.String()
}

// maxAhead bounds a look forwards that may find nothing. A long value is judged by its start.
const maxAhead = 512

// urlPassword finds the password, or the lone token, in the authority at s[i:].
func urlPassword(s string, i int) span {
	authority := s[i:]
	if end := strings.IndexAny(authority, "/ \t\n\""); end >= 0 {
		authority = authority[:end]
	}
	at := strings.LastIndexByte(authority, '@')
	if colon := strings.IndexByte(authority, ':'); colon >= 0 && authority[0] != '[' && (at < 0 || colon < at) {
		// In a web address, a port or a host ends the authority, and an @ after it is the path's.
		web := strings.HasSuffix(s[:i], "http://") || strings.HasSuffix(s[:i], "https://")
		port := authority[colon+1:]
		if !web || at < 0 && (port == "" || strings.Trim(port, "0123456789") != "") {
			at = max(at, lastAt(s[i:min(len(s), i+maxAhead)], len(authority)))
		}
		if at > colon {
			return span{i + colon + 1, i + at}
		}
	}
	if at >= 16 {
		return span{i, i + at}
	}
	return span{}
}

// lastAt returns the last @ in url[from:] that can stand before a host, or -1.
func lastAt(url string, from int) int {
	at := -1
	for i, query := from, false; i < len(url) && strings.IndexByte(" \t\n\"", url[i]) < 0 && !strings.HasPrefix(url[i:], "://"); i++ {
		switch {
		case url[i] == '?':
			query = true
		case url[i] == '=' && query:
			return at
		case url[i] == '@' && !strings.HasPrefix(url[i:], "@sha256:"):
			at = i
		}
	}
	return at
}

// element finds the value in <password>VALUE</password>, where s[i] ends the first tag.
func element(s string, i int) span {
	key, start := keyBefore(s, i)
	if start == 0 || s[start-1] != '<' {
		return span{}
	}
	if data, ok := strings.CutPrefix(s[i:], "><![CDATA["); ok {
		value, _, _ := strings.Cut(data[:min(len(data), maxAhead)], "]]>")
		if !hintOf(key).grade.hides(value) {
			return span{}
		}
		value, _, _ = strings.Cut(data, "]]>")
		return span{len(s) - len(data), len(s) - len(data) + len(value)}
	}
	n := strings.IndexByte(s[i:], '<')
	if n < 0 || !strings.HasPrefix(s[i+n:], "</") || !strings.HasPrefix(s[i+n+2:], key) || !hintOf(key).grade.hides(strings.TrimSpace(s[i+1:i+n])) {
		return span{}
	}
	return span{i + 1, i + n}
}

// mysqlPassword finds the password in s[from:at], which ends in "user:password".
func mysqlPassword(s string, from, at int) span {
	from += strings.LastIndexAny(s[from:at], " \t\n\"'") + 1
	if colon := strings.IndexByte(s[from:at], ':'); colon >= 0 {
		return span{from + colon + 1, at}
	}
	return span{}
}

// keyBefore returns the word before the separator at s[i], and where it starts.
func keyBefore(s string, i int) (string, int) {
	end := i
	for end > 0 && i-end < maxKey && isPadding(s[end-1]) {
		end--
	}
	start := end
	for start > 0 && end-start < maxKey && isWord(s[start-1]) {
		start--
	}
	return s[start:end], start
}

func isPadding(c byte) bool { return c == '"' || c == '\'' || c == '\\' || c == ' ' || c == '\t' }

// assigned finds a credential after the ':' or '=' at s[i].
func assigned(s string, i int, in *blocks) span {
	key, start := keyBefore(s, i)
	h, last := readKey(key)
	parent := in.at(i)
	if parent != nil && (!isKey(last) || !parent.selects) {
		h = parent.field(h, last)
	}
	if isValue(last) {
		h = h.or(hintOf(nameBefore(s, start))).or(hintOf(nameAfter(s, start, i)))
	}
	ordinaryKey := h.grade == plain && parent == nil
	partOfName := s[i] == ':' && start > 0 && s[start-1] == ':' // system:serviceaccount:token:x
	if ordinaryKey || partOfName {
		return span{}
	}
	// In "failed to get token: connection refused" the colon only joins two errors.
	sentence := s[i] == ':' && h.grade != always && parent == nil && start > 1 && s[start-1] == ' ' && isAlnum(s[start-2])
	if !in.full() && (!sentence || !strings.HasPrefix(s[i:], ": ")) {
		if b, ok := blockAt(s, start, i+1); ok {
			return in.enter(s, b, h)
		}
	}
	v, quoted := valueAt(s[:min(len(s), i+maxAhead)], i+1)
	setting := !quoted && v.end > 0 && startsLine(s, start)
	if setting {
		v = firstWord(s, v)
	}
	value := s[v.start:v.end]
	if !quoted && s[i] == ':' && parent == nil {
		word := !strings.ContainsFunc(value, isDigit) && len(value) < 20
		// Images, hosts and objects have such names: token-service:v2, "shop/token-service: not found".
		object := h.inner && looksLikeName(key) && !looksRandom(value) &&
			(v.start == i+1 || start > 0 && s[start-1] == '/' || word && strings.HasPrefix(s[v.end:], " "))
		if sentence && word || object {
			return span{}
		}
	}
	if !h.grade.hides(value) {
		in.skip = max(in.skip, v.end)
		return span{}
	}
	if setting {
		// No plain value of YAML has a colon and a space, but a chain of errors does.
		if whole := restOfLine(s, v); s[i] == '=' || !hasKey(s[whole.start:whole.end]) {
			return whole
		}
	}
	v, _ = valueAt(s, i+1)
	return v
}

func wordAt(s string) string {
	end := 0
	for end < len(s) && isWord(s[end]) {
		end++
	}
	return s[:end]
}
