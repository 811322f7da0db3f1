package audit

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	user  = `{"username":"robot","extra":{"authentication.kubernetes.io/pod-name":["op-0"]}}`
	ref   = `{"resource":"widgets","namespace":"shop","name":"cart","apiGroup":"example.com","apiVersion":"v1","resourceVersion":"7","subresource":"status"}`
	event = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"1","stage":"ResponseComplete","verb":"update","user":` + user +
		`,"userAgent":"op/v1","objectRef":` + ref + `,"responseStatus":{"code":409},"requestObject":{"a":"b"},` +
		`"requestReceivedTimestamp":"2026-01-02T03:04:05.000000Z","stageTimestamp":"2026-01-02T03:04:05.002000Z"}`
	gkeEntry = `{"insertId":"x","operation":{"id":"1","first":true,"last":true},"protoPayload":{"authenticationInfo":{"principalEmail":"robot"},` +
		`"methodName":"com.example.v1.widgets.status.update","request":{"metadata":{"resourceVersion":"7"}},"requestMetadata":{"callerSuppliedUserAgent":"op/v1"},` +
		`"resourceName":"example.com/v1/namespaces/shop/widgets/cart/status","serviceName":"k8s.io","status":{"code":10}},"timestamp":"2026-01-02T03:04:05Z"}`
)

func TestWrappings(t *testing.T) {
	cut, _, _ := strings.Cut(event, `"b"`)
	for name, tc := range map[string]struct {
		doc      string
		pod      string
		duration time.Duration
	}{
		"plain":         {event, "op-0", 2e6},
		"list":          {`{"kind":"EventList","items":[` + event + `]}`, "op-0", 2e6},
		"CSV cell":      {strings.ReplaceAll(event, `"`, `""`), "op-0", 2e6},
		"EKS":           {`{"events":[{"timestamp":1,"message":` + strconv.Quote(event) + `}]}`, "op-0", 2e6},
		"EKS, Insights": {`{"results":[[{"field":"@message","value":` + strconv.Quote(event) + `}]]}`, "op-0", 2e6},
		"EKS, cut":      {`{"timestamp":1767323045000,"message":` + strconv.Quote(cut+`"[Truncated...]`) + `}`, "op-0", 0},
		"AKS":           {`{"records":[{"category":"kube-audit","properties":{"log":` + strconv.Quote(event) + `}}]}`, "op-0", 2e6},
		"AKS, table": {`{"AuditId":"1","Stage":"ResponseComplete","Verb":"update","User":` + strconv.Quote(user) + `,"UserAgent":"op/v1","ObjectRef":` + ref +
			`,"ResponseStatus":{"code":409},"RequestReceivedTime":"2026-01-02T03:04:05Z"}`, "op-0", 0},
		"GKE": {gkeEntry, "", 0},
	} {
		want := &churnv1.AuditEvent{
			User: "robot", UserAgent: "op/v1", Pod: tc.pod, Verb: "update", Subresource: "status", ResourceVersion: "7", Code: 409, DurationNano: int64(tc.duration),
			Object: &churnv1.ObjectRef{Group: "example.com", Version: "v1", Resource: "widgets", Namespace: "shop", Name: "cart"},
		}
		got := Events(tc.doc)
		if !Recognizes(tc.doc) || len(got) != 1 || !proto.Equal(got[0].Audit, want) || got[0].ID != "1" || !got[0].Final || got[0].Time.Unix() != 1767323045 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestDryRunRefusalAndMutation(t *testing.T) {
	const mutation = `"mutation.webhook.admission.k8s.io/round_0_index_%d":"{\"configuration\":\"%s\",\"mutated\":%t}"`
	got := Events(`{"auditID":"1","verb":"create","requestURI":"/api/v1/pods?fieldManager=x&dryRun=All",` +
		`"responseStatus":{"code":403,"message":"exceeded quota"},"annotations":{` +
		fmt.Sprintf(mutation, 0, "idle", false) + "," + fmt.Sprintf(mutation, 1, "sidecar", true) + `}}`)
	want := &churnv1.AuditEvent{Verb: "create", Code: 403, DryRun: true, Message: "exceeded quota", MutatedBy: []string{"sidecar"}}
	if len(got) != 1 || !proto.Equal(got[0].Audit, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSelectors(t *testing.T) {
	for query, want := range map[string]string{
		"limit=500": "", "fieldSelector=spec.nodeName%3Da": "spec.nodeName=a", "labelSelector=app%3Dweb&fieldSelector=a%3Db": "app=web,a=b",
	} {
		if got := Events(`{"auditID":"1","verb":"list","requestURI":"/api/v1/pods?` + query + `"}`)[0].Audit.GetSelector(); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for _, doc := range []string{
		strings.Replace(event, `"verb"`, `"sourceIPs":["10.0.0.7","10.0.0.1"],"verb"`, 1),
		strings.Replace(gkeEntry, `"callerSupplied`, `"callerIp":"10.0.0.7","callerSupplied`, 1),
	} {
		if got := Events(doc)[0].Audit.GetAddress(); got != "10.0.0.7" {
			t.Errorf("got %q in %s", got, doc)
		}
	}
}

func TestEarlyStagesAreNotFinal(t *testing.T) {
	for _, doc := range []string{strings.Replace(event, "ResponseComplete", "RequestReceived", 1), strings.Replace(gkeEntry, `,"last":true`, "", 1)} {
		if got := Events(doc); len(got) != 1 || got[0].Final {
			t.Errorf("got %+v", got)
		}
	}
}

func TestResourceNames(t *testing.T) {
	for path, want := range map[string]string{
		"core/v1/namespaces/shop":        "|namespaces||shop|",
		"core/v1/namespaces/shop/status": "|namespaces||shop|status",
		"core/v1/namespaces/shop/pods":   "|pods|shop||",
		"apps/v1/deployments":            "apps|deployments|||",
	} {
		r, sub := resourceName(path)
		if got := strings.Join([]string{r.GetGroup(), r.GetResource(), r.GetNamespace(), r.GetName(), sub}, "|"); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(event)
	f.Add(gkeEntry)
	f.Fuzz(func(t *testing.T, doc string) {
		for _, e := range Events(doc) {
			if _, err := proto.Marshal(e.Audit); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestOnlyFurtherPagesAreContinued(t *testing.T) {
	for query, want := range map[string]bool{"limit=500": false, "limit=500&continue=": false, "limit=500&continue=abc": true} {
		got := Events(`{"auditID":"1","verb":"list","requestURI":"/api/v1/pods?` + query + `","responseStatus":{"code":200}}`)
		if len(got) != 1 || got[0].Audit.GetContinued() != want {
			t.Errorf("%s: got %v, want continued %t", query, got, want)
		}
	}
}
