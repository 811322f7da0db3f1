package logs

import (
	"cmp"
	"regexp"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// key fills in the object that the line is about. The reconcile key goes before
// other objects that the line names.
func (e *entry) key(l *churnv1.LogLine) {
	l.ObjectKind = cmp.Or(e.text("controllerkind", "reconcilerkind", "webhookkind", "kind", "resourcekind"), kindOf(e.find("gvk", "kind")))
	l.ObjectKind = cmp.Or(kindOf(field{value: l.ObjectKind}), l.ObjectKind)
	if name := e.text("requestname"); name != "" {
		l.Namespace, l.Name = e.text("requestnamespace"), name
		return
	}
	// The first field that holds a key, or "name" itself.
	for _, f := range e.fields {
		if f.key == "name" && f.value != "" && f.member("name") == "" {
			break
		}
		if namespace, name, ok := keyOf(f); ok {
			l.Namespace, l.Name = namespace, name
			if !isKeyLabel(f.key) {
				l.ObjectKind = cmp.Or(l.ObjectKind, strings.ToUpper(f.label[:1])+f.label[1:])
			}
			l.ObjectKind = cmp.Or(f.member("kind"), l.ObjectKind)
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
	if keyInMessage(e.message, l); l.Name == "" {
		// client-go's sample controller, and Kubernetes' own, wrap the key into the error.
		keyInMessage(l.Error, l)
	}
}

func isKeyLabel(key string) bool {
	switch key {
	case "key", "request", "req", "object", "obj", "resource", "namespacedname", "item", "instance", "name", "cr":
		return true
	}
	return false
}

// keyOf reads "namespace/name", or an object with a name, under any label that can be a kind's.
func keyOf(f field) (namespace, name string, ok bool) {
	switch f.key {
	case "", "logger", "caller", "source", "file", "path", "url", "uri", "image", "msg", "message", "error", "err", "controller",
		"apiversion", "groupversion", "gv", "gvk", "gvr", "version", "group", "contenttype", "platform", "func", "function", "component",
		"user", "userinfo", "useragent", "webhook", "finalizer", "label", "annotation", "repo", "repository", "branch", "ref", "chart", "revision":
		return "", "", false
	}
	if name = f.member("name"); name != "" {
		namespace = f.member("namespace")
		return namespace, name, namespace != "" || isKeyLabel(f.key) || f.label[0] < 'a'
	}
	return splitKey(f.value)
}

var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

func splitKey(s string) (namespace, name string, ok bool) {
	namespace, name, ok = strings.Cut(s, "/")
	ok = ok && isName(name) && (namespace == "" || isName(namespace) && !strings.Contains(namespace, ".")) &&
		strings.Trim(s, "0123456789/.-") != "" && (name[0] != 'v' || !apiVersion.MatchString(name))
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
			l.ObjectKind, l.Name = strings.ReplaceAll(m[1], " ", ""), m[4]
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
