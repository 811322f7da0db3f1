package logs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// numberedReconcile is a reconcile's ID in the logs that count them.
var numberedReconcile = regexp.MustCompile(`(?i)\breconcil\w* #\d+`)

// reduce says what the entry reports. A line of no interest has no kind.
func (e *entry) reduce() *churnv1.LogLine {
	l := &churnv1.LogLine{
		Message:    e.message,
		Error:      e.find("error", "err").value,
		Controller: cmp.Or(e.text("controller", "controllername"), e.logger),
		Id:         e.text("reconcileid", "reconciliationid"),
	}
	if l.Error == "<nil>" || l.Error == "null" {
		l.Error = ""
	}
	l.Error = cmp.Or(statusIn(l.Error), statusIn(e.message), l.Error)
	if !e.time.IsZero() {
		l.TimeUnixNano = e.time.UnixNano()
	}
	if l.Id == "" && strings.Contains(e.message, " #") {
		l.Id = numberedReconcile.FindString(e.message)
	}
	e.key(l)
	message := strings.ToLower(e.message)
	switch {
	case containsAny(message, "client-side throttling", "waited before sending request", "throttling request took"):
		l.Kind = churnv1.LogLine_KIND_THROTTLED
	case e.admission(l), printedAdmission(e.message, l):
		l.Kind = churnv1.LogLine_KIND_ADMISSION
	case isConflict(l.Error) || isConflict(e.message):
		l.Kind = churnv1.LogLine_KIND_CONFLICT
	case e.level == failure, l.Error != "" && (e.level == warning || containsAny(message, "sync", "reconcil", "requeu", "retry")):
		l.Kind = churnv1.LogLine_KIND_ERROR
	case e.level == warning && strings.Contains(message, "failed to list *"): // an informer's
		l.Kind = churnv1.LogLine_KIND_ERROR
	case startsReconcile(message):
		l.Kind = churnv1.LogLine_KIND_PASS
	case l.Name != "" || l.Id != "":
		l.Kind = churnv1.LogLine_KIND_PROGRESS
	}
	return l
}

// printedStatus is the body of one of the API server's refusals, which clients in other languages print after all its headers.
var printedStatus = regexp.MustCompile(`"status": ?"Failure", ?"message": ?"(.*?)", ?"reason"`)

// statusIn returns the API server's own words in a text, or nothing.
func statusIn(text string) string {
	if !strings.Contains(text, `"Failure"`) {
		return ""
	}
	if m := printedStatus.FindStringSubmatch(text); m != nil {
		return strings.ReplaceAll(m[1], `\`, "")
	}
	return ""
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func isConflict(s string) bool {
	return strings.Contains(s, "the object has been modified") || strings.Contains(s, "Apply failed with") && strings.Contains(s, "conflict")
}

// startsReconcile takes a message in lower case.
func startsReconcile(message string) bool {
	message = strings.TrimLeft(message, "=-*#> ")
	if !containsAny(message, "reconcil", "sync") ||
		containsAny(message, "finish", "complete", "done", "success", "fail", "skip", " end", "cache", "informer", "worker", "reconciler") {
		return false
	}
	first, _ := cutWord(message)
	switch strings.TrimRight(first, ":.") {
	case "reconciling", "syncing":
		return true
	case "reconcile":
		if strings.Count(message, " ") <= 1 {
			return true
		}
	}
	return containsAny(message, "start", "begin", "triggered", "called") && !containsAny(message, "restart", "async")
}

// printedRequest is an admission request as Go's %v prints its parts, where the user is the first word of UserInfo.
var printedRequest = regexp.MustCompile(`(?:Kind=(\w+),? )?Namespace=(\S*) Name=([^\s(]*).*UserInfo=\{(?:Username:)?(\S+)`)

// printedAdmission fills in a request that a message spells out.
func printedAdmission(message string, l *churnv1.LogLine) bool {
	if !strings.Contains(message, "UserInfo={") {
		return false
	}
	m := printedRequest.FindStringSubmatch(message)
	if m != nil {
		l.ObjectKind, l.Namespace, l.Name, l.User = m[1], m[2], m[3], m[4]
	}
	return m != nil
}

// admission fills in the request, if the line is about one.
func (e *entry) admission(l *churnv1.LogLine) bool {
	operation := e.text("operation", "requestoperation", "admissionoperation", "op")
	who := e.find("user", "userinfo", "username", "requestusername", "requestuser", "userinfousername")
	user := who.value
	if strings.HasPrefix(user, "{") {
		user = who.member("username")
	}
	id := e.text("requestid", "requestuid", "admissionuid", "uid")
	known := slices.Contains([]string{"CREATE", "UPDATE", "DELETE", "CONNECT"}, operation)
	hook := e.text("webhook", "webhookkind", "hooktype") != "" || containsAny(strings.ToLower(e.logger), "webhook", "admission")
	if telling := known && (user != "" || hook) || hook && (user != "" || id != ""); !telling || l.Id != "" {
		return false
	}
	l.User, l.Id = user, id
	return true
}
