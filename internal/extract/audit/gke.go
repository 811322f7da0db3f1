package audit

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// httpCodes undoes Google's translation of HTTP codes into gRPC's.
var httpCodes = map[int64]int32{
	0:  http.StatusOK,
	3:  http.StatusBadRequest,
	4:  http.StatusGatewayTimeout,
	5:  http.StatusNotFound,
	6:  http.StatusConflict,
	7:  http.StatusForbidden,
	8:  http.StatusTooManyRequests,
	9:  http.StatusBadRequest,
	10: http.StatusConflict,
	14: http.StatusServiceUnavailable,
	16: http.StatusUnauthorized,
}

// gke reads a Cloud Audit Logs entry. It reports false for one of another service.
func gke(entry, payload gjson.Result) (Event, bool) {
	method := own(payload.Get("methodName").Str)
	if service := payload.Get("serviceName").Str; service != "k8s.io" && !strings.HasPrefix(method, "io.k8s.") {
		return Event{}, false
	}
	a := &churnv1.AuditEvent{
		User:            own(payload.Get("authenticationInfo.principalEmail").Str),
		UserAgent:       own(payload.Get("requestMetadata.callerSuppliedUserAgent").Str),
		Address:         own(payload.Get("requestMetadata.callerIp").Str),
		Verb:            method[strings.LastIndexByte(method, '.')+1:],
		ResourceVersion: own(payload.Get("request.metadata.resourceVersion").Str),
		Code:            cmp.Or(httpCodes[payload.Get("status.code").Int()], http.StatusInternalServerError),
	}
	a.Message, a.MutatedBy = refusal(a.Code, payload.Get("status.message").Str), mutators(entry.Get("labels"))
	a.Object, a.Subresource = resourceName(own(payload.Get("resourceName").Str))
	operation := entry.Get("operation")
	return Event{
		ID:    cmp.Or(operation.Get("id").Str, entry.Get("insertId").Str),
		Final: operation.Get("last").Bool() || !operation.Get("first").Bool(),
		Time:  timeOf(entry.Get("timestamp")),
		Audit: a,
	}, true
}

// resourceName reads GROUP/VERSION/[namespaces/NAMESPACE/]RESOURCE[/NAME[/SUBRESOURCE]].
func resourceName(path string) (ref *churnv1.ObjectRef, subresource string) {
	parts := strings.Split(path, "/")
	if len(parts) < 3 {
		return nil, ""
	}
	ref = &churnv1.ObjectRef{Group: parts[0], Version: parts[1]}
	if ref.Group == "core" {
		ref.Group = ""
	}
	parts = parts[2:]
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		ref.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	ref.Resource, ref.Name = parts[0], parts[1]
	return ref, parts[2]
}
