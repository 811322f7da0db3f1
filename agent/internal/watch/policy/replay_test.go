package policy

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Recorded incidents hold whole bodies from their first event on. An agent
// would have seen what the policy lets through, and that must be enough.
func TestRecordedIncidentsKeepTheirVerdict(t *testing.T) {
	watches := testutil.Recordings(t, "incidents/*/capture/watch.jsonl.gz")
	for _, watch := range watches {
		dir := filepath.Dir(watch)
		t.Run(filepath.Base(filepath.Dir(dir)), func(t *testing.T) {
			// An agent has no audit log.
			others, _ := filepath.Glob(filepath.Join(dir, "*"))
			others = slices.DeleteFunc(others, func(path string) bool { return path == watch || strings.HasPrefix(filepath.Base(path), "audit") })
			rest, whole := readFiles(t, others...), readFiles(t, watch)
			replayed := replay(t, watch)
			if got, want := countChanges(replayed), countChanges(whole); got != want {
				t.Errorf("%d changes, want %d", got, want)
			}
			coverage := slices.DeleteFunc(slices.Clone(whole), func(r *churnv1.Record) bool { return r.GetCoverage() == nil })
			got, want := diagnose(t, rest, coverage, replayed), diagnose(t, rest, whole)
			if t.Log(got); got != want {
				t.Errorf("whole bodies give: %s", want)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFiles(t *testing.T, paths ...string) (records []*churnv1.Record) {
	must(t, files.Read(t.Context(), paths, nil, func(r *churnv1.Record) error {
		records = append(records, r)
		return nil
	}))
	return records
}

func countChanges(records []*churnv1.Record) int {
	return len(slices.DeleteFunc(slices.Clone(records), func(r *churnv1.Record) bool { return r.GetChange() == nil }))
}

// diagnose returns the verdict and, of the first finding, the cause and the pod.
func diagnose(t *testing.T, parts ...[]*churnv1.Record) string {
	b := capture.NewBuilder()
	for _, r := range slices.Concat(parts...) {
		must(t, b.Add(r))
	}
	report, _ := analysis.Run(b.Capture())
	if len(report.Findings) == 0 {
		return string(report.Verdict)
	}
	return strings.Join([]string{string(report.Verdict), report.Findings[0].Cause, report.Findings[0].Pod}, " ")
}

// replay returns the records that an agent would have made of a recorded watch.
// It has no owners' samples, which come from the API server.
func replay(t *testing.T, path string) (records []*churnv1.Record) {
	redactor := redact.Random()
	tracker := objdiff.NewTracker(redactor, 16<<20)
	for kind, history := range readWatch(t, path) {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		ref := &churnv1.ObjectRef{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Resource: resource.Resource}
		s := newSim(New(), ref.GetGroup(), ref.GetResource(), history)
		s.strip = func(e Event) string {
			var partial struct {
				Metadata json.RawMessage `json:"metadata"`
			}
			must(t, json.Unmarshal([]byte(e.JSON), &partial))
			return `{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":` + string(partial.Metadata) + "}"
		}
		s.also = func(what string, e Event) {
			event, at := objdiff.Event{Type: e.Type, JSON: e.JSON, Ref: ref, MetadataOnly: !e.Whole}, e.At.UnixNano()
			switch {
			case what == "seed":
				must(t, tracker.Seed(event))
			case what == "report":
				change, err := tracker.Observe(event)
				must(t, err)
				records = append(records, &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Change{Change: change}})
			case what == "sample" && e.Whole:
				object, err := objdiff.Snapshot(redactor, e.JSON, ref)
				must(t, err)
				records = append(records, &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Object{Object: object}})
			}
		}
		s.run()
	}
	return records
}

func readWatch(t *testing.T, path string) map[schema.GroupVersionKind][]Event {
	f, err := os.Open(path)
	must(t, err)
	defer f.Close()
	plain, err := gzip.NewReader(f)
	must(t, err)
	histories := map[schema.GroupVersionKind][]Event{}
	for lines := json.NewDecoder(plain); lines.More(); {
		var line struct {
			Time   time.Time
			Type   string
			Object json.RawMessage
		}
		var object struct {
			APIVersion, Kind string
			Metadata         struct {
				Namespace, Name, ResourceVersion string
				OwnerReferences                  []Owner
			}
		}
		must(t, lines.Decode(&line))
		must(t, json.Unmarshal(line.Object, &object))
		e := Event{
			At: line.Time, Type: churnv1.Change_Type(churnv1.Change_Type_value["TYPE_"+line.Type]),
			Namespace: object.Metadata.Namespace, Name: object.Metadata.Name, JSON: string(line.Object),
		}
		e.Version, err = strconv.ParseUint(object.Metadata.ResourceVersion, 10, 64)
		must(t, err)
		if owners := object.Metadata.OwnerReferences; len(owners) > 0 {
			e.Owner = owners[0]
		}
		kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
		histories[kind] = append(histories[kind], e)
	}
	return histories
}
