package mask

import (
	"path"
	"regexp"
	"strings"
)

var (
	// ordinal ends the name of a child that its owner finds again.
	ordinal = regexp.MustCompile(`^(.*[^\d-])(-?\d{1,4})$`)
	uuid    = regexp.MustCompile(`^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// typeShape is a kind, a resource or an API group.
	typeShape    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9.-]{0,252}$`)
	versionShape = regexp.MustCompile(`^v\d{1,2}(?:(?:alpha|beta)\d{1,2})?$`)
	// word parts names at punctuation and at capitals.
	word = regexp.MustCompile(`\p{Lu}+[\p{Ll}\pN]*|[\p{Ll}\pN]+|[^\x00-\x7f]+`)
	// segment parts them at punctuation alone.
	segment = regexp.MustCompile(`[\pL\pN]+`)
)

// name masks the name of a namespace, an object, a container or the like.
func (w *rewriter) name(s string) string {
	if w.kept[s] || standardNames[s] || constants[s] {
		return s
	}
	if w.names[s] {
		if m := ordinal.FindStringSubmatch(s); m != nil {
			return w.standIns.value(m[1]) + m[2]
		}
	}
	return w.standIns.value(s)
}

// uid keeps an object's UID, which is random. Any other UUID may be a token.
func (w *rewriter) uid(s string) string {
	if w.uids[s] && uuid.MatchString(s) {
		return s
	}
	return w.standIns.value(s)
}

func (w *rewriter) resourceVersion(s string) string {
	if strings.Trim(s, "0123456789") == "" {
		return s
	}
	return w.standIns.value(s)
}

// typeName masks a kind, a group, a version or a resource, or several of them
// as in "apps/v1", "pods/status" and "deployments.apps".
func (w *rewriter) typeName(s string) string {
	if w.isType(s) {
		return s
	}
	if head, tail, ok := strings.Cut(s, "/"); ok && w.isType(head) {
		return head + "/" + w.typeName(tail)
	}
	return w.standIns.value(s)
}

func (w *rewriter) isType(s string) bool {
	known := func(s string) bool { return w.types[s] || builtin().types[s] }
	resource, group, _ := strings.Cut(s, ".")
	return known(s) || known(resource) && known(group) || subresources[s] || s == "*" || versionShape.MatchString(s)
}

// workload masks "Kind/name".
func (w *rewriter) workload(s string) string {
	if kind, name, ok := strings.Cut(s, "/"); ok {
		return w.typeName(kind) + "/" + w.name(name)
	}
	return w.name(s)
}

func serviceAccount(user string) (namespace, name string, ok bool) {
	rest, isAccount := strings.CutPrefix(user, "system:serviceaccount:")
	namespace, name, ok = strings.Cut(rest, ":")
	return namespace, name, ok && isAccount
}

func (w *rewriter) user(s string) string {
	if namespace, name, ok := serviceAccount(s); ok {
		return "system:serviceaccount:" + w.name(namespace) + ":" + w.name(name)
	}
	if node, ok := strings.CutPrefix(s, "system:node:"); ok {
		return "system:node:" + w.name(node)
	}
	if standardUsers[s] {
		return s
	}
	return w.standIns.value(s)
}

// userAgent masks "manager/v1.2 (linux/amd64) kubernetes/abc/role". The API server makes its head the field manager.
func (w *rewriter) userAgent(s string) string {
	program, rest, ok := strings.Cut(s, "/")
	if !ok {
		return w.manager(s)
	}
	out := w.manager(program) + "/"
	if i := strings.LastIndexByte(rest, '/'); i >= 0 {
		if role := rest[i+1:]; standardNames[role] || strings.HasPrefix(role, "system:") {
			return out + w.standIns.value(rest[:i]) + "/" + w.role(role)
		}
	}
	return out + w.standIns.value(rest)
}

func (w *rewriter) role(s string) string {
	if standardNames[s] {
		return s
	}
	return w.user(s)
}

func (w *rewriter) manager(s string) string {
	if w.managers[s] || standardNames[s] {
		return s
	}
	return w.byWord(s)
}

// programOf returns the name of the program that a command runs.
func programOf(command string) string {
	command, _, _ = strings.Cut(strings.ReplaceAll(command, `\`, "/"), " ")
	if command == "" {
		return ""
	}
	return path.Base(command)
}

// image keeps, of one that is not an operator's, only what ties it to a field manager.
func (w *rewriter) image(s string) string {
	if w.images[s] || s == "" {
		return s
	}
	name, _, _ := strings.Cut(s, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return w.manager(name) + ":" + w.standIns.value(s)
}

// controller masks the name of a controller, a queue or a logger.
func (w *rewriter) controller(s string) string {
	// A queue for each object is named by its key, and the capture may know nothing else of that object.
	if namespace, _, isKey := strings.Cut(s, "/"); isKey && w.namespaces[namespace] && !w.kept[namespace] {
		return w.quoted(s)
	}
	if w.controllers[s] {
		return w.withoutNames(s)
	}
	return w.byWord(w.withoutNames(s))
}

// byWord keeps the words that the export gives away elsewhere, since the analysis
// ties managers to pods and loggers to controllers by the words that they share.
func (w *rewriter) byWord(s string) string {
	if strings.Trim(segment.ReplaceAllString(s, ""), "-_./: ") != "" {
		return w.standIns.word(s)
	}
	return segment.ReplaceAllStringFunc(s, func(part string) string {
		if w.isPublic(part) {
			return part
		}
		return w.standIns.word(strings.ToLower(part))
	})
}

// isPublic reports whether a name has only words that the export gives away elsewhere.
func (w *rewriter) isPublic(name string) bool {
	known := func(s string) bool {
		s = strings.ToLower(s)
		return w.words[s] || genericWords[s] || builtin().types[s]
	}
	for _, part := range segment.FindAllString(name, -1) {
		if known(part) {
			continue
		}
		for _, s := range word.FindAllString(part, -1) {
			if !known(s) {
				return false
			}
		}
	}
	return true
}

func wordsOf(name string) []string {
	words := segment.FindAllString(strings.ToLower(name), -1)
	for _, s := range word.FindAllString(name, -1) {
		words = append(words, strings.ToLower(s))
	}
	return words
}

// maxSegments bounds the length of a name that is sought inside another string.
const maxSegments = 16

// withoutNames masks the hidden names inside a string that is otherwise kept,
// as when an operator starts a controller for each namespace.
func (w *rewriter) withoutNames(s string) string {
	var out strings.Builder
	parts, done := segment.FindAllStringIndex(s, -1), 0
	for first := range parts {
		for last := min(len(parts), first+maxSegments) - 1; last >= first && parts[first][0] >= done; last-- {
			start, end := parts[first][0], parts[last][1]
			name := s[start:end]
			// An object's name of one word, such as "cluster", is as likely a word of the string's own.
			isTelling := w.namespaces[name] || last > first || strings.HasSuffix(s[:start], "/")
			isQuoted := strings.HasSuffix(s[:start], `"`) && strings.HasPrefix(strings.TrimLeft(s[end:], `\`), `"`)
			if w.names[name] && !w.kept[name] && (isQuoted || isTelling && !w.isPublic(name)) {
				out.WriteString(s[done:start] + w.name(name))
				done = end
			}
		}
	}
	return out.String() + s[done:]
}
