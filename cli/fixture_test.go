package cli

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// fixture is a folder of loose files, as a person would collect them from two
// operators. In a looping one, acme's operator keeps reordering a list. Every
// value that must not be published starts with "planted".
type fixture struct {
	dir     string
	start   time.Time
	version string
	looping bool
}

const (
	guiltyPod = "widget-operator-7d9c5b6f48-m4rwq"
	quietPod  = "gadget-operator-5c6d7f8b9d-t8kzp"
	window    = 20 * time.Second
)

func (f fixture) write() error {
	busy := int64(2)
	if f.looping {
		busy = 500
	}
	return errors.Join(
		f.file("objects.yaml", f.pod("acme", guiltyPod, "widget-operator")+"---\n"+f.pod("other", quietPod, "gadget-operator")),
		f.file("watch.jsonl", f.watch()),
		f.file(guiltyPod+"/metrics-"+f.start.UTC().Format("20060102T150405Z")+".txt", "go_goroutines 20\n"),
		f.file(quietPod+"/metrics-"+f.start.UTC().Format("20060102T150405Z")+".txt", "go_goroutines 20\n"),
		f.profiles(guiltyPod, "example.com/widgets/controllers.(*WidgetReconciler)", busy),
		f.profiles(quietPod, "example.com/gadgets/controllers.(*GadgetReconciler)", 2),
	)
}

func (f fixture) file(name, content string) error {
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

func (f fixture) pod(namespace, name, app string) string {
	hash := strings.Split(name, "-")[2]
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  namespace: %[1]s
  name: %[2]s
  uid: uid-pod-%[4]s
  labels: {app: %[3]s, pod-template-hash: %[4]s}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: %[3]s-%[4]s, uid: uid-%[4]s, controller: true}
spec:
  serviceAccountName: %[3]s
  containers:
  - name: manager
    image: example.com/%[3]s:%[5]s
    command: [/%[3]s]
    env:
    - {name: UPSTREAM, value: planted-env}
    - {name: DB_PASSWORD, value: planted-password}
`, namespace, name, app, hash, f.version)
}

func (f fixture) watch() string {
	var b strings.Builder
	version := int(f.start.Unix())
	event := func(after time.Duration, apiVersion, kind, name, owned, body string) {
		version++
		at := f.start.Add(after).UTC()
		fmt.Fprintf(&b, `{"time":%q,"type":"MODIFIED","object":{"apiVersion":%q,"kind":%q,"metadata":{"namespace":"acme","name":%q,"uid":"uid-%[3]s","resourceVersion":"%[5]d",`+
			`"managedFields":[{"manager":"widget-operator","operation":"Update","apiVersion":%[2]q,"time":%[6]q,"fieldsType":"FieldsV1","fieldsV1":%s}]},%s}}`+"\n",
			at.Format(time.RFC3339Nano), apiVersion, kind, name, version, at.Format(time.RFC3339), owned, body)
	}
	const step = 100 * time.Millisecond
	orders := []string{`["a","b","c"]`, `["c","a","b"]`, `["b","c","a"]`}
	for i := range int(window / step) {
		after := time.Duration(i) * step
		if i%20 == 0 {
			renewed := f.start.Add(after).UTC().Format("2006-01-02T15:04:05.000000Z")
			event(after, "coordination.k8s.io/v1", "Lease", "widget-lock", `{"f:spec":{"f:renewTime":{}}}`,
				fmt.Sprintf(`"spec":{"holderIdentity":"%s_1","renewTime":%q}`, guiltyPod, renewed))
		}
		if i < 2 {
			secret := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "planted-secret-%d", i))
			event(after, "v1", "Secret", "login", `{"f:data":{"f:pin":{}}}`, fmt.Sprintf(`"data":{"pin":%q}`, secret))
			event(after, "v1", "ConfigMap", "settings", `{"f:data":{"f:motto":{}}}`, fmt.Sprintf(`"data":{"motto":"planted-config-%d"}`, i))
		}
		if f.looping {
			event(after, "example.com/v1", "Widget", "payroll", `{"f:status":{"f:members":{}}}`,
				`"spec":{"containers":[{"name":"app","env":[{"name":"UPSTREAM","value":"planted-spec"}]}]},"status":{"members":`+orders[i%3]+`}`)
		}
	}
	return b.String()
}

// profiles writes two ten-second CPU profiles of a reconciler.
func (f fixture) profiles(pod, reconciler string, samples int64) error {
	const controller = "sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...])"
	reconcile := []string{controller + ".processNextWorkItem", controller + ".reconcileHandler", controller + ".Reconcile", reconciler + ".Reconcile"}
	for _, at := range []time.Time{f.start, f.start.Add(window / 2)} {
		cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
		p := &profile.Profile{
			SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, cpu},
			PeriodType: cpu, Period: 1e7, TimeNanos: at.UnixNano(), DurationNanos: int64(window / 2),
		}
		add := func(count int64, callees ...string) {
			sample := &profile.Sample{Value: []int64{count, count * p.Period}}
			for _, name := range append(reconcile[:len(reconcile):len(reconcile)], callees...) {
				id := uint64(len(p.Function) + 1)
				function := &profile.Function{ID: id, Name: name, Filename: "/src/controller.go"}
				location := &profile.Location{ID: id, Line: []profile.Line{{Function: function, Line: 40 + int64(len(callees))}}}
				p.Function, p.Location = append(p.Function, function), append(p.Location, location)
				sample.Location = append([]*profile.Location{location}, sample.Location...)
			}
			p.Sample = append(p.Sample, sample)
		}
		add(samples, reconciler+".listMembers")
		if samples > 100 {
			add(samples/10, "sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update", "k8s.io/client-go/rest.(*Request).Do")
		}
		var b bytes.Buffer
		if err := errors.Join(p.Write(&b), f.file(pod+"/cpu-"+at.UTC().Format("20060102T150405Z")+".pb.gz", b.String())); err != nil {
			return err
		}
	}
	return nil
}
