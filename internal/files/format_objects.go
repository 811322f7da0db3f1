package files

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/churnctl/churnctl/internal/extract/timestamp"
	"github.com/churnctl/churnctl/internal/files/internal/document"
	"github.com/churnctl/churnctl/internal/files/internal/limit"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// objectsFormat is the output of kubectl get, with or without --watch, and the API server's own.
var objectsFormat = &format{line: isObjectLine, read: readObjects, nests: true, private: true}

var (
	errNotJSON    = errors.New("it is not valid JSON")
	errNoName     = errors.New("it has no kind or no name")
	errWatchError = errors.New("it reports that the watch failed")
	errTooLarge   = fmt.Errorf("it holds more than the limit of %d mappings", limit.ObjectMappings)
)

func isObjectLine(l plaintext.Line) bool {
	s := strings.TrimLeft(l.Text[:min(len(l.Text), 512)], "-\u00a0 ")
	if strings.HasPrefix(s, "apiVersion:") || strings.HasPrefix(s, `"apiVersion"`) || strings.HasPrefix(s, "apiVersion :") {
		return true
	}
	prefix, rest, found := strings.Cut(s, "{")
	if prefix = strings.Trim(prefix, "[], >\t\x1e"); !found || prefix != "" && arrival(prefix) == 0 {
		return false
	}
	// A log line may quote an object.
	logged := strings.Contains(rest, `"msg"`) || strings.HasPrefix(rest, `"level"`) || strings.HasPrefix(rest, `"log"`) || strings.HasPrefix(rest, `"severity"`)
	return !logged && strings.Contains(l.Text, `"apiVersion"`) && strings.Contains(l.Text, `"metadata"`)
}

func arrival(s string) int64 {
	at, _ := timestamp.Parse(s)
	return unixNano(at)
}

// objectKey leaves out the UID, so that an object and its successor are one.
type objectKey struct{ group, kind, namespace, name string }

// object is one printed version of an API object.
type object struct {
	objectKey
	json         string
	version, uid string
	// revision is the resourceVersion.
	revision    string
	created     int64
	line        int
	inList      bool
	mayBeCut    bool
	inheritKind bool

	// event is unspecified for an object that stands alone, and at is zero if the file does not tell.
	event churnv1.Change_Type
	at    int64
}

func readObjects(j *job) error {
	if slices.Contains(j.formats, diffFormat) {
		var err error
		if j.in, err = withoutDiffs(j.in); err != nil {
			return err
		}
	}
	w := newWatch(j)
	for doc, err := range document.All(j.in) {
		if err != nil {
			return err
		}
		if doc.Prefix != "" && arrival(doc.Prefix) == 0 && len(j.formats) > 1 {
			continue
		}
		w.document(doc)
	}
	w.lost.noteOn(j.file, "object")
	return w.finish()
}

// document takes an object, a list or a watch event.
func (w *watch) document(doc document.Document) {
	var top struct{ kind, apiVersion, event, object, items, metadata, time, audit gjson.Result }
	gjson.Parse(doc.JSON).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "kind":
			top.kind = value
		case "apiVersion":
			top.apiVersion = value
		case "type":
			top.event = value
		case "object":
			top.object = value
		case "items":
			top.items = value
		case "metadata":
			top.metadata = value
		case "time", "ts", "timestamp":
			top.time = value
		case "auditID", "protoPayload":
			top.audit = value
		}
		return true
	})
	o := object{json: doc.JSON, line: doc.Line, mayBeCut: doc.MayBeCut, at: cmp.Or(arrival(top.time.String()), arrival(doc.Prefix))}
	isEvent := top.object.IsObject() && !top.metadata.Exists() && (top.event.Str == strings.ToUpper(top.event.Str))
	switch {
	case top.audit.Exists(), strings.HasPrefix(top.apiVersion.Str, "audit.k8s.io/") && top.kind.Str != "Policy":
	case top.items.IsArray() && !top.metadata.Get("name").Exists():
		items := top.items.Array()
		// kubectl prints a list's kind after its items.
		if doc.Err != nil || doc.MayBeCut && !top.kind.Exists() {
			items = items[:max(0, len(items)-1)]
			w.lost.add(doc.Line, cmp.Or(doc.Err, document.ErrCut))
		}
		o.inList, o.mayBeCut, o.kind = true, false, strings.TrimSuffix(top.kind.Str, "List")
		o.group, o.version = splitAPIVersion(top.apiVersion.Str)
		for _, item := range items {
			o.json = item.Raw
			w.add(o)
		}
	case doc.Err != nil:
		if len(w.formats) == 1 || doc.JSON == "" || top.apiVersion.Exists() || isEvent {
			w.lost.add(doc.Line, doc.Err)
		}
	case isEvent:
		w.event(o, top.event.Str, top.object.Raw)
	case top.metadata.IsObject() && top.kind.Str != "Status", top.apiVersion.Exists() && doc.MayBeCut:
		w.add(o)
	}
}

func (w *watch) event(o object, kind, body string) {
	o.json, o.mayBeCut = body, false
	switch o.event = churnv1.Change_Type(churnv1.Change_Type_value["TYPE_"+kind]); {
	case o.event != churnv1.Change_TYPE_UNSPECIFIED:
		w.add(o)
	case kind == "ERROR":
		w.lost.add(o.line, errWatchError)
	case kind != "BOOKMARK" && len(w.formats) == 1:
		w.lost.add(o.line, document.ErrCut)
	}
}

// identify fills in the object's names. The items of an API server's list have only the list's kind.
func (o *object) identify() error {
	o.inheritKind = true
	gjson.Parse(o.json).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "kind":
			o.kind, o.inheritKind = value.Str, false
		case "apiVersion":
			o.group, o.version = splitAPIVersion(value.Str)
		case "metadata":
			value.ForEach(o.metadata)
		}
		return true
	})
	for _, s := range []*string{&o.group, &o.version, &o.kind, &o.namespace, &o.name, &o.uid, &o.revision} {
		*s = own(*s)
	}
	if o.kind == "" || o.name == "" {
		return errNoName
	}
	return nil
}

func (o *object) metadata(key, value gjson.Result) bool {
	switch key.Str {
	case "name":
		o.name = value.Str
	case "namespace":
		o.namespace = value.Str
	case "uid":
		o.uid = value.Str
	case "resourceVersion":
		o.revision = value.String()
	case "creationTimestamp":
		o.created = arrival(value.Str)
		if _, err := time.Parse(time.RFC3339, value.Str); err != nil && value.Str != "" {
			o.json = timeField.ReplaceAllStringFunc(o.json, respell)
		}
	}
	return true
}

// timeField matches the members that Kubernetes' types decode as times.
var timeField = regexp.MustCompile(`"(?:time|\w+(?:Time|Timestamp|edAt))": ?"[^"\\]*"`)

// respell writes a time as the API server does, where a YAML library or a person has written it otherwise.
// One that cannot be read is dropped, since it would keep the rest of the object from being decoded.
func respell(member string) string {
	key, value, _ := strings.Cut(member, ":")
	if at, ok := timestamp.Parse(strings.Trim(value, `" `)); ok {
		return key + `:"` + at.UTC().Format(time.RFC3339Nano) + `"`
	}
	if strings.HasSuffix(key, `Timestamp"`) {
		return key + ":null"
	}
	return member
}

// hint is what the object's own JSON does not tell.
func (o *object) hint() *churnv1.ObjectRef {
	if !o.inheritKind {
		return nil
	}
	return &churnv1.ObjectRef{Group: o.group, Version: o.version, Kind: o.kind}
}

func splitAPIVersion(s string) (group, version string) {
	if group, version, ok := strings.Cut(s, "/"); ok {
		return group, version
	}
	return "", s
}
