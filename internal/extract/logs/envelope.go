package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/churnctl/churnctl/internal/extract/timestamp"
)

// maxWrapping is how deep a line, its labels or a list of lines may lie in a log store's JSON.
const maxWrapping = 4

// envelope opens the JSON that a log driver, a shipper or a log store puts around a line.
// Its layout does not matter: the line is the member that reads as one.
func (p Prefix) envelope(line string) (Prefix, string) {
	if len(line) > maxLine {
		return p, line
	}
	doc := gjson.Parse(line)
	body := plainBody(doc)
	if body == "" && !doc.Get("msg").Exists() {
		body = wrappedLine(doc, 0)
	}
	if body == "" {
		return p, line
	}
	p.label(doc, body, 0)
	return p, body
}

// plainBody returns the text of the envelopes that say what they are, whether or not it reads as a log line.
func plainBody(doc gjson.Result) string {
	has := func(path string) bool { return doc.Get(path).Str != "" }
	switch {
	case strings.Contains(doc.Raw, `"log":`) && (has("stream") || has("kubernetes.pod_name")):
		return doc.Get("log").Str
	case strings.Contains(doc.Raw, `"podName":`) && has("containerName"):
		return doc.Get("message").Str
	}
	return ""
}

// wrappedLine returns the first member that is a log line, as text or as JSON.
func wrappedLine(v gjson.Result, depth int) (body string) {
	// A line's own fields may quote a condition or a reply, which have a message too.
	isLine := v.Get("message").Type == gjson.String
	v.ForEach(func(key, member gjson.Result) bool {
		switch {
		case member.Type == gjson.String:
			if isWholeLine(member.Str) && (!isLine || key.Str == "message") {
				body = member.Str
			}
		case isLine || !member.IsObject() || depth == maxWrapping:
		case member.Get("msg").Type == gjson.String:
			body = member.Raw
		default:
			body = wrappedLine(member, depth+1)
			if body == "" && isPayload(key.Str) && member.Get("message").Type == gjson.String {
				body = member.Raw
			}
		}
		return body == ""
	})
	return body
}

func isPayload(key string) bool {
	return slices.Contains([]string{"jsonpayload", "payload", "source", "body", "content", "log"}, fold(key))
}

// isWholeLine reports whether s is a log line with a header of its own, and not only a message or a time.
func isWholeLine(s string) bool {
	if !startsEntry(s) || strings.Contains(s, "auditID") {
		return false
	}
	e, ok := parseEntry(Prefix{}, s)
	return ok && (!e.time.IsZero() || len(e.fields) > 0)
}

// label takes the pod and the time from the members around body. The first of each counts.
func (p *Prefix) label(v gjson.Result, body string, depth int) {
	var nested []gjson.Result
	v.ForEach(func(key, member gjson.Result) bool {
		if member.IsObject() && member.Raw != body && depth < maxWrapping {
			nested = append(nested, member)
		}
		name := strings.TrimPrefix(strings.TrimPrefix(fold(key.Str), "kubernetes"), "k8s")
		value := cmp.Or(member.Str, member.Get("name").Str)
		switch strings.TrimSuffix(name, "name") {
		case "pod":
			p.Pod = cmp.Or(p.Pod, value)
		case "namespace":
			p.Namespace = cmp.Or(p.Namespace, value)
		case "container":
			p.Container = cmp.Or(p.Container, value)
		case "time", "timestamp":
			if p.Time.IsZero() {
				p.Time, _ = timestamp.Parse(member.String())
			}
		}
		return true
	})
	for _, member := range nested {
		p.label(member, body, depth+1)
	}
}

// Items returns the lines in a log store's reply, each in its envelope, or nothing if line is no such list.
func Items(line string) []string {
	line = strings.TrimSpace(line)
	mayBeList := strings.HasPrefix(line, "[") || strings.HasPrefix(line, "{")
	if !mayBeList || !strings.Contains(line, "[{") && !strings.Contains(line, "[[") {
		return nil
	}
	if _, isLine := Recognizes(line); isLine && line[0] == '{' || !gjson.Valid(line) {
		return nil
	}
	return appendItems(nil, gjson.Parse(line), 0)
}

func appendItems(items []string, v gjson.Result, depth int) []string {
	if depth > maxWrapping || v.Get("apiVersion").Exists() {
		return items
	}
	// A stream has its labels once, beside pairs of a time and a line.
	if labels := v.Get("stream"); labels.IsObject() {
		for _, pair := range v.Get("values").Array() {
			at, text := pair.Get("0").Raw, pair.Get("1").Raw
			items = append(items, `{"time":`+at+`,"line":`+text+`,"labels":`+labels.Raw+`}`)
		}
		return items
	}
	v.ForEach(func(_, member gjson.Result) bool {
		if member.Type != gjson.JSON {
			return true
		}
		if _, isLine := Recognizes(member.Raw); isLine && v.IsArray() && member.IsObject() {
			items = append(items, member.Raw)
		} else {
			items = appendItems(items, member, depth+1)
		}
		return true
	})
	return items
}

// InEnvelope reports whether a line of JSON that was spread out, such as `"line": "...",`, holds a log line.
func InEnvelope(line string) bool {
	if !strings.HasPrefix(line, `"`) {
		return false
	}
	if strings.HasPrefix(line, `"msg": "`) || strings.HasPrefix(line, `"jsonPayload": {`) {
		return true
	}
	if _, value, found := strings.Cut(line, `": `); found {
		line = value
	}
	return strings.HasPrefix(line, `"`) && isWholeLine(gjson.Parse(line).Str)
}
