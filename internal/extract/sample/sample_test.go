package sample

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestReduce(t *testing.T) {
	for kind, tc := range map[string]struct{ whole, want string }{
		"Database": {
			`{"kind":"Database","metadata":{"name":"orders","labels":{"a":"b"},"annotations":{"note":"x"},
			  "managedFields":[{"manager":"m","fieldsV1":{"f:spec":{"f:users":{"f:jane":{}}}}}]},
			  "spec":{"license":"x","pin":4711,"size":"x","pool":{"replicas":3},"users":[{"count":2}]},
			  "status":{"copy":{"done":7,"totalRows":12345678901234567890},
			  "conditions":[{"type":"Ready","message":"x"},"x"]}}`,
			`{"kind":"Database","metadata":{"name":"orders","managedFields":[{"manager":"m"}]},
			  "spec":{"pool":{"replicas":3}},
			  "status":{"copy":{"totalRows":12345678901234567890},"conditions":[{"type":"Ready"}]}}`,
		},
		"Pod": {
			`{"metadata":{"annotations":{"kubernetes.io/limit-ranger":"set","note":"x"}},
			  "spec":{"nodeName":"x","containers":[{"name":"c","command":["/manager","-px"],"args":["x"],
			  "env":[{"name":"A","value":"x"}],"resources":{"limits":{"cpu":"1"}}}]},
			  "status":{"containerStatuses":[{"lastState":{"terminated":{"reason":"OOMKilled","message":"x"}}}]}}`,
			`{"metadata":{"annotations":{"kubernetes.io/limit-ranger":"set"}},
			  "spec":{"containers":[{"name":"c","command":["/manager"],"resources":{"limits":{"cpu":"1"}}}]},
			  "status":{"containerStatuses":[{"lastState":{"terminated":{"reason":"OOMKilled"}}}]}}`,
		},
		"ConfigMap": {`{"data":{"a":"x","total":"1"},"binaryData":{"b":"eA=="}}`, `{}`},
	} {
		o := &churnv1.Object{Ref: &churnv1.ObjectRef{Kind: kind}, Json: []byte(tc.whole)}
		if err := Reduce(o); err != nil {
			t.Fatal(err)
		}
		got, _ := Decode(o.GetJson())
		want, err := Decode([]byte(tc.want))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s (-want +got): %s %v", kind, diff, err)
		}
	}
}

func TestReduceRefusesWhatIsNoObject(t *testing.T) {
	if err := Reduce(&churnv1.Object{Json: json.RawMessage(`["x"]`)}); err == nil {
		t.Error("a list passed as an object")
	}
}
