package logs

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/kinds"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// key fills in the object that the line is about. The reconcile key goes before
// other objects that the line names.
func (e *entry) key(l *churnv1.LogLine) {
	l.ObjectKind = cmp.Or(e.text("controllerkind", "reconcilerkind", "webhookkind", "kind", "resourcekind"), kindOf(e.find("gvk", "kind")))
	if l.ObjectKind = cmp.Or(kindOf(field{value: l.ObjectKind}), l.ObjectKind); l.ObjectKind >= "a" {
		l.ObjectKind = asKind(l.ObjectKind, l.Controller) // In lower case it may be any word: kind=full.
	}
	if name := e.text("requestname"); name != "" {
		l.Namespace, l.Name = e.text("requestnamespace"), name
		return
	}
	if spelledOut(e.spans, l) {
		return
	}
	// The first field that holds a key, or "name" itself.
	for _, f := range e.fields {
		if f.key == "name" && f.value != "" && f.member("name") == "" {
			break
		}
		if namespace, name, ok := keyOf(f); ok {
			l.Namespace, l.Name = namespace, name
			l.ObjectKind = cmp.Or(f.member("kind"), l.ObjectKind, asKind(f.label, l.Controller))
			return
		}
	}
	if name := e.text("name", "resourcename", "objectname", "resource", "key", "request"); name != "" && !strings.ContainsAny(name, " \t") {
		l.Namespace, l.Name = e.text("namespace", "resourcenamespace", "objectnamespace", "ns"), name
		if namespace, name, ok := splitKey(name); ok {
			l.Namespace, l.Name = namespace, name
		}
		return
	}
	if spelledOut(e.message, l) {
		return
	}
	if keyInMessage(e.message, l); l.Name == "" {
		// client-go's sample controller, and Kubernetes' own, wrap the key into the error.
		keyInMessage(l.Error, l)
	}
}

// asKind takes a word for a kind only if it names the controller, is one of Kubernetes' own, or is spelt as one.
func asKind(word, controller string) string {
	switch folded := fold(word); {
	case folded == "" || isRoleOrPart(folded):
		return ""
	case word[0] < 'a':
		return word
	case strings.Contains(fold(controller), folded):
		return cmp.Or(kinds.Named(folded), strings.ToUpper(word[:1])+word[1:])
	default:
		return kinds.Named(folded)
	}
}

// isRoleOrPart reports the words that say what an object is to a controller, or which part of it is meant.
func isRoleOrPart(word string) bool {
	switch word {
	case "owner", "parent", "child", "target", "status", "spec", "state", "finalizer", "finalizers", "labels", "annotations":
		return true
	}
	return isKeyLabel(word)
}

// references are the ways to write an object that leave no doubt about it.
var references = []struct {
	mark string
	*regexp.Regexp
}{
	{"(", regexp.MustCompile(`\b(?P<kind>[A-Z][A-Za-z0-9]+)\((?P<namespace>[a-z0-9-]+)/(?P<name>[a-z0-9][a-z0-9.-]*)\)`)},
	{".v", regexp.MustCompile(`\b(?P<kind>[A-Z]\w+)\.v\d\w*\.[a-z0-9.-]*/(?P<name>[a-z0-9][a-z0-9.-]*?)(?:\.(?P<namespace>[a-z0-9-]+))?(?:[^a-z0-9.-]|$)`)},
	{"name='", regexp.MustCompile(`\bname='(?P<name>[a-z0-9.-]+)', namespace='(?P<namespace>[a-z0-9-]+)'`)},
}

// spelledOut reads Widget(shop/cart), Widget.v1.example.com/cart.shop and name='cart', namespace='shop'.
func spelledOut(text string, l *churnv1.LogLine) bool {
	text = text[:min(len(text), 2*maxMessage)]
	for _, r := range references {
		if !strings.Contains(text, r.mark) {
			continue
		}
		if m := r.FindStringSubmatchIndex(text); m != nil {
			part := func(name string) string { return string(r.ExpandString(nil, "${"+name+"}", text, m)) }
			l.ObjectKind, l.Namespace, l.Name = cmp.Or(part("kind"), l.ObjectKind), part("namespace"), part("name")
			return true
		}
	}
	return false
}

func isKeyLabel(key string) bool {
	switch key {
	case "key", "request", "req", "object", "obj", "resource", "namespacedname", "item", "instance", "name", "cr":
		return true
	}
	return false
}

func isNeverKey(key string) bool {
	switch key {
	case "", "logger", "caller", "source", "file", "path", "url", "uri", "image", "msg", "message", "error", "err", "controller",
		"apiversion", "groupversion", "gv", "gvk", "gvr", "version", "group", "contenttype", "platform", "func", "function", "component",
		"user", "userinfo", "useragent", "webhook", "finalizer", "label", "annotation", "repo", "repository", "branch", "ref", "chart", "revision":
		return true
	}
	return false
}

// keyOf reads "namespace/name", or an object with a name, under any label that can be a kind's.
func keyOf(f field) (namespace, name string, ok bool) {
	if isNeverKey(f.key) {
		return "", "", false
	}
	if name = f.member("name"); name != "" {
		namespace = f.member("namespace")
		return namespace, name, namespace != "" || isKeyLabel(f.key) || f.label[0] < 'a'
	}
	return splitKey(f.value)
}

var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

var mediaType = regexp.MustCompile(`^(application/(json|yaml|xml|grpc|octet-stream|vnd\.|x-)|text/(plain|html|xml|csv)$)`)

func splitKey(s string) (namespace, name string, ok bool) {
	namespace, name, ok = strings.Cut(s, "/")
	ok = ok && isName(name) && (namespace == "" || isName(namespace) && !strings.Contains(namespace, ".")) &&
		strings.Trim(s, "0123456789/.-") != "" && (name[0] != 'v' || !apiVersion.MatchString(name)) && !mediaType.MatchString(s)
	return namespace, name, ok
}

// kindOf reads "apps/v1, Kind=Deployment" or an object with a kind.
func kindOf(f field) string {
	if _, kind, ok := strings.Cut(f.value, "Kind="); ok {
		return kind
	}
	return f.member("kind")
}

var (
	// As in `error syncing "shop/cart": ...` and "Reconciling Widget shop/cart".
	syncedKey = regexp.MustCompile(`(?i:sync|reconcil|process|requeu)\w*(?: [A-Za-z]+){0,3}:? ["'(\[]?([a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9.-]*[a-z0-9])(?:["')\]:, ]|$)`)
	// As in "Deleting Service Account ci-bot".
	actedOn = regexp.MustCompile(`^(?:Creat|Updat|Delet|Patch|Apply|Reconcil|Sync)ing ((?:[A-Z][A-Za-z]+ ){0,2}[A-Z][A-Za-z]+)(:?) ("?)((?:[a-z0-9-]+/)?[a-z0-9][a-z0-9.:-]*[a-z0-9])"?$`)
)

func keyInMessage(message string, l *churnv1.LogLine) {
	message = message[:min(len(message), 2*maxMessage)]
	if m := actedOn.FindStringSubmatch(message); m != nil {
		// A plain last word is as likely part of the sentence: "Updating Widget status".
		if m[2]+m[3] != "" || strings.ContainsAny(m[4], "-/.0123456789") {
			// Several words are as likely a phrase: "Reconciling Desired State shop/cart".
			kind := m[1]
			if strings.Contains(kind, " ") {
				kind = kinds.Named(fold(kind))
			}
			l.ObjectKind, l.Name = cmp.Or(asKind(kind, l.Controller), l.ObjectKind), m[4]
			if namespace, name, ok := splitKey(m[4]); ok {
				l.Namespace, l.Name = namespace, name
			}
			return
		}
	}
	if !strings.Contains(message, "/") {
		return
	}
	if m := syncedKey.FindStringSubmatch(message); m != nil {
		if namespace, name, ok := splitKey(m[1]); ok {
			l.Namespace, l.Name = namespace, name
		}
	}
}
