package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"sigs.k8s.io/yaml"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	podName = "widget-operator-7d9c5b6f48-m4rwq"
	podYAML = `apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    labels:
      pod-template-hash: 7d9c5b6f48
    name: ` + podName + `
    namespace: shop
    ownerReferences:
    - controller: true
      kind: ReplicaSet
      name: widget-operator-7d9c5b6f48
  spec:
    containers:
    - image: proxy:1
      name: kube-rbac-proxy
    - image: widget:2
      name: operator
    nodeName: node-1
kind: List
`
	logText = "2026-01-02T03:04:05Z\tINFO\tcontrollers.widget\tReconciling\t{\"name\": \"cart\"}\n" +
		"2026-01-02T03:04:05Z\tINFO\tcontrollers.widget\tReconciling\t{\"name\": \"till\"}\n" +
		"2026-01-02T03:04:06Z\tINFO\tcontrollers.widget\tReconciling\t{\"name\": \"cart\"}\n"
	metricsText = "# TYPE process_cpu_seconds_total counter\nprocess_cpu_seconds_total 12.5\ngo_threads 9\n"
	auditText   = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"1","stage":"RequestReceived","verb":"update"}` + "\n" +
		`{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"1","stage":"ResponseComplete","verb":"update","requestReceivedTimestamp":"2026-01-02T03:04:05Z"}` + "\n"
	dumpText = "goroutine 1 [running]:\nmain.(*T).work(0x1, {0x2, 0x3})\n\t/src/main.go:12 +0x1d\nmain.main()\n\t/src/main.go:5 +0x2\n\n" +
		"goroutine 7 [select, 2 minutes]:\nmain.wait(...)\n\t/src/wait.go:3\ncreated by main.main in goroutine 1\n\t/src/main.go:4 +0x9\n"
)

// tree maps the names of files to their content.
type tree map[string]string

func (tr tree) write(t testing.TB) string {
	dir := t.TempDir()
	for name, content := range tr {
		full := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(full), 0o700))
		must(t, os.WriteFile(full, []byte(content), 0o600))
	}
	return dir
}

func (tr tree) zip(t testing.TB) string {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, name := range slices.Sorted(maps.Keys(tr)) {
		f, err := w.Create(name)
		must(t, err)
		_, err = f.Write([]byte(tr[name]))
		must(t, err)
	}
	must(t, w.Close())
	return buf.String()
}

func (tr tree) tar(t testing.TB) string {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, name := range slices.Sorted(maps.Keys(tr)) {
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(tr[name]))}))
		_, err := w.Write([]byte(tr[name]))
		must(t, err)
	}
	must(t, w.Close())
	return buf.String()
}

func gz(t testing.TB, s string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := w.Write([]byte(s))
	must(t, err)
	must(t, w.Close())
	return buf.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pprofOf(t testing.TB, sampleType string) string {
	fn := &profile.Function{ID: 1, Name: "main.work"}
	loc := &profile.Location{ID: 1, Line: []profile.Line{{Function: fn, Line: 12}}}
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: sampleType, Unit: "nanoseconds"}}, TimeNanos: 1767323045e9,
		Sample: []*profile.Sample{{Location: []*profile.Location{loc}, Value: []int64{1e7}}}, Location: []*profile.Location{loc}, Function: []*profile.Function{fn},
	}
	var buf bytes.Buffer
	must(t, p.Write(&buf))
	return buf.String()
}

// widget returns an object whose UID and status are given.
func widget(name, uid string, version int, phase string) string {
	return fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":%q,"namespace":"shop","resourceVersion":"%d","uid":%q},"status":{"phase":%q}}`, name, version, uid, phase)
}

func event(kind, object string) string { return `{"type":"` + kind + `","object":` + object + "}" }

func asYAML(t testing.TB, docs []string) string {
	var out []string
	for _, doc := range docs {
		data, err := yaml.JSONToYAML([]byte(doc))
		must(t, err)
		out = append(out, string(data))
	}
	return strings.Join(out, "---\n")
}

var watchText = strings.Join([]string{
	event("MODIFIED", widget("cart", "a", 1, "Ready")), event("MODIFIED", widget("cart", "a", 2, "Waiting")), event("MODIFIED", widget("cart", "a", 3, "Ready")), "",
}, "\n")

func capture(t testing.TB) tree {
	return tree{
		"objects.yaml": podYAML, "watch.json": watchText, "audit.log": auditText,
		podName + "/a.txt": pprofOf(t, "cpu"), podName + "/b.pb.gz": logText, podName + "/c": dumpText,
		podName + "/m-20260102T030406.5Z.gz": gz(t, metricsText),
	}
}

// result is what Read gave, with the gaps apart.
type result struct {
	records []*churnv1.Record
	gaps    []string
	err     error
}

func tryRead(t testing.TB, stdin string, paths ...string) (r result) {
	r.err = Read(t.Context(), paths, strings.NewReader(stdin), func(record *churnv1.Record) error {
		if gap := record.GetGap(); gap != nil {
			r.gaps = append(r.gaps, gap.GetReason())
		} else {
			r.records = append(r.records, record)
		}
		_, err := proto.Marshal(record)
		return err
	})
	return r
}

func read(t testing.TB, paths ...string) result {
	t.Helper()
	r := tryRead(t, "", paths...)
	must(t, r.err)
	return r
}

func readText(t testing.TB, s string) result {
	t.Helper()
	r := tryRead(t, s, "-")
	must(t, r.err)
	return r
}

// summary gives a line a record, or a log line.
func (r result) summary() (lines []string) {
	for _, record := range r.records {
		var what []string
		switch s := record.GetSignal().(type) {
		case *churnv1.Record_Change:
			line := s.Change.GetType().String()[len("TYPE_"):] + " " + s.Change.GetObject().GetName()
			for _, f := range s.Change.GetFields() {
				line += " " + f.GetPath() + "=" + f.GetAfter().GetText()
			}
			what = append(what, line)
		case *churnv1.Record_Object:
			what = append(what, s.Object.GetRef().GetKind()+" "+s.Object.GetRef().GetName())
		case *churnv1.Record_Profile:
			what = append(what, s.Profile.GetKind().String())
		case *churnv1.Record_Metrics:
			what = append(what, fmt.Sprint("metrics ", s.Metrics.GetSeries()[0].GetValue()))
		case *churnv1.Record_Logs:
			for _, l := range s.Logs.GetLines() {
				what = append(what, strings.TrimSpace("log "+l.GetName()+" "+l.GetUser()))
			}
		default:
			m := record.ProtoReflect()
			what = append(what, string(m.WhichOneof(m.Descriptor().Oneofs().Get(0)).Name()))
		}
		for _, w := range what {
			if t := record.GetTarget(); t.GetPod() != "" {
				w += " @" + t.GetNamespace() + "/" + t.GetPod() + "/" + t.GetContainer()
			}
			lines = append(lines, w)
		}
	}
	return lines
}

func same[T any](t testing.TB, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, protocmp.Transform())...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// anyKey ignores the hashes, whose key follows the input.
var anyKey = protocmp.IgnoreFields(&churnv1.Value{}, "hash", "unordered_hash", "timeless_hash")

func mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
