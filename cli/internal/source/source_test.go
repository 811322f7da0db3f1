package source

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var now = time.Date(2026, 1, 10, 12, 0, 0, 0, time.UTC)

func parseFlags(t *testing.T, line string) (*Flags, []string) {
	t.Helper()
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	f := NewFlags(&Env{Now: func() time.Time { return now }}, set)
	if err := set.Parse(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	return f, set.Args()
}

func TestParseTime(t *testing.T) {
	for input, want := range map[string]string{
		"90m":                       "2026-01-10T10:30:00Z",
		"7d":                        "2026-01-03T12:00:00Z",
		"1d12h":                     "2026-01-09T00:00:00Z",
		"2026-01-02T15:04:05+01:00": "2026-01-02T14:04:05Z",
		"0001-01-01T00:00:00Z":      "1970-01-01T00:00:00Z",
		"9999-01-01T00:00:00Z":      "2262-04-11T23:47:16Z",
		"-1h":                       "", "1d-1h": "", "d": "", "12": "", "2026-01-02": "", "65535d2000000h": "",
	} {
		p, err := parsePeriod(input, "", now)
		if (err != nil) != (want == "") || err == nil && stamp(p.since) != want {
			t.Errorf("%q: %v, %v; want %q", input, p.since, err, want)
		}
	}
}

func TestTimesOfDay(t *testing.T) {
	noon := time.Date(2026, 1, 10, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	for _, c := range []struct{ since, until, want string }{
		{"03:15", "3:45:30", "2026-01-10T01:15:00Z to 2026-01-10T01:45:30Z"},
		{"22:00", "02:00", "2026-01-09T20:00:00Z to 2026-01-10T00:00:00Z"},
		{"11:00", "13:00", "2026-01-10T09:00:00Z to 2026-01-10T11:00:00Z"},
		{"13:00", "14:00", "2026-01-09T11:00:00Z to 2026-01-09T12:00:00Z"},
		{"11:00Z", "09:00 UTC", "2026-01-09T11:00:00Z to 2026-01-10T09:00:00Z"},
		{"22:00-11:00", "1m", "2026-01-10T09:00:00Z to 2026-01-10T09:59:00Z"},
		{"2026-01-02 03:15", "2026-01-02 03:15:00 UTC", "2026-01-02T01:15:00Z to 2026-01-02T03:15:00Z"},
		{"03:00", "02:00", ""},
		{"25:00", "", ""},
		{"03:15 PST", "", ""},
	} {
		p, err := parsePeriod(c.since, c.until, noon)
		if (err != nil) != (c.want == "") || err == nil && p.String() != c.want {
			t.Errorf("%q to %q: got %s, %v; want %q", c.since, c.until, p, err, c.want)
		}
	}
}

func FuzzParsePeriod(f *testing.F) {
	f.Add("22:00", "02:00:30 UTC")
	f.Add("1d12h", "2026-01-10T11:00:00Z")
	f.Add("0001-01-01T00:00:00Z", "")
	f.Fuzz(func(t *testing.T, since, until string) {
		p, err := parsePeriod(since, until, now)
		if err != nil {
			return
		}
		if from, to := unixNano(p.since), unixNano(p.until); (from > 0) != (since != "") || (to > 0) != (until != "") || to > 0 && from >= to {
			t.Errorf("%q to %q gives %d to %d", since, until, from, to)
		}
	})
}

func FuzzParseSide(f *testing.F) {
	for _, seed := range []string{"deploy/x@v1", "@3h..2h", "sts/db@sha256:ab", "a@b.churn", "pods/cpu.pb.gz"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		flags, _ := parseFlags(t, "")
		s, err := flags.parseSide(arg)
		if err == nil && len(slices.DeleteFunc([]bool{s.live, s.history != nil, len(s.paths) > 0}, func(b bool) bool { return !b })) != 1 {
			t.Errorf("%q is not exactly one source: %+v", arg, s)
		}
	})
}

func TestCommandLinesHoldNoCredentials(t *testing.T) {
	f, args := parseFlags(t, "deploy/payroll -n acme --token hunter2 --context prod --no-trace --metrics-token-file /home/me/token")
	s, err := f.Resolve(args)
	if err != nil {
		t.Fatal(err)
	}
	for want, got := range map[string][]string{
		"deployment/payroll --context prod --metrics-token-file /home/me/token -n acme --no-trace": s.Again(),
		"deployment/payroll -n acme --no-trace":                                                    s.Public(false),
		"WORKLOAD --no-trace":                                                                      s.Public(true),
	} {
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSelectorWaitsForThePodObject(t *testing.T) {
	signal := func(namespace, pod string) *churnv1.Record {
		return &churnv1.Record{Target: &churnv1.Target{Namespace: namespace, Pod: pod}, Signal: &churnv1.Record_Metrics{}}
	}
	object := func(pod, app string) *churnv1.Record {
		return &churnv1.Record{Signal: &churnv1.Record_Object{Object: &churnv1.Object{
			Ref:  &churnv1.ObjectRef{Kind: "Pod", Namespace: "ns", Name: pod},
			Json: []byte(`{"metadata":{"labels":{"app":"` + app + `"}}}`),
		}}}
	}
	records := []*churnv1.Record{
		signal("ns", "a"), signal("ns", "b"), signal("", "loose"), signal("ns", "unknown"), signal("elsewhere", "a"),
		object("a", "yes"), object("b", "no"), object("loose", "yes"),
	}
	for range 2 {
		f, _ := parseFlags(t, "-n ns -l app=yes")
		var got []string
		n := f.newNarrower(func(r *churnv1.Record) error {
			if r.GetObject() == nil {
				got = append(got, r.GetTarget().GetPod()+r.GetGap().GetReason())
			}
			return nil
		})
		for _, r := range records {
			if err := n.add(proto.CloneOf(r)); err != nil {
				t.Fatal(err)
			}
		}
		if err := n.finish(); err != nil {
			t.Fatal(err)
		}
		slices.Sort(got)
		if want := []string{"a", "left out for want of a Pod object to check -n ns -l app=yes against: ns/unknown", "loose"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		slices.Reverse(records)
	}
}

func TestPrune(t *testing.T) {
	names := []string{"20260101T000000.000Z-a.churn", "20260102T000000.000Z-b.churn", "20260103T000000.000Z-c.churn", "renamed.churn"}
	for _, c := range []struct {
		files int
		bytes int64
		want  []string
	}{{3, 30, names}, {2, 30, names[1:]}, {3, 29, names[1:]}, {3, 1, names[2:]}} {
		dir := t.TempDir()
		for _, name := range names {
			if err := os.WriteFile(filepath.Join(dir, name), make([]byte, 10), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		// The third is too young to go, however crowded the cache is.
		left, err := prune(dir, time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC), c.files, c.bytes)
		if err != nil || left != 10*int64(len(c.want)-1) {
			t.Fatalf("%d bytes are left: %v", left, err)
		}
		entries, _ := os.ReadDir(dir)
		if !slices.EqualFunc(entries, c.want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
			t.Errorf("%d files, %d bytes: left %v, want %v", c.files, c.bytes, entries, c.want)
		}
	}
}

func TestACaptureOutlastsAnyNumberOfLaterOnes(t *testing.T) {
	cache, now := t.TempDir(), time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	env := &Env{CacheDir: func() (string, error) { return cache, nil }, Now: func() time.Time { return now }}
	keepAfter := func(pause time.Duration) string {
		now = now.Add(pause)
		path, err := env.keep("op", nil)
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	first := keepAfter(0)
	for range 2 * keptFiles {
		keepAfter(time.Hour)
	}
	if _, err := os.Stat(first); err != nil {
		t.Errorf("within its days: %v", err)
	}
	last := keepAfter(keptDays * 24 * time.Hour)
	if _, err := os.Stat(first); err == nil {
		t.Error("it is still there after its days")
	}

	if err := os.Truncate(last, fullBytes); err != nil {
		t.Fatal(err)
	}
	if _, err := env.keep("next", nil); err == nil || !strings.Contains(err.Error(), "delete some") {
		t.Errorf("with a full cache: %v", err)
	}
}
