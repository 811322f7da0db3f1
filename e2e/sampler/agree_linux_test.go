package sampler

import (
	"cmp"
	"io"
	"maps"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/files"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// cumulative adds up, for each function, the CPU of the stacks that hold it.
type cumulative struct {
	nanos map[string]float64
	total float64
}

func (c *cumulative) add(table *stacks.Table, samples ...stacks.Sample) {
	for _, s := range samples {
		seen := map[string]bool{}
		for _, f := range table.Frames(s.Stack) {
			if !seen[f.Function] {
				seen[f.Function] = true
				c.nanos[f.Function] += float64(s.Value)
			}
		}
		c.total += float64(s.Value)
	}
}

func (c *cumulative) percent(function string) float64 { return 100 * c.nanos[function] / c.total }

func (c *cumulative) largest(n int) []string {
	return slices.SortedFunc(maps.Keys(c.nanos), func(a, b string) int { return cmp.Or(cmp.Compare(c.nanos[b], c.nanos[a]), cmp.Compare(a, b)) })[:n]
}

func TestSharesAgreeWithPprof(t *testing.T) {
	// 1,200 of pprof's samples put 5 points at 3.5 standard errors or more, however long they take.
	const enough = float64(12 * time.Second)
	// The busy loop never sleeps. pprof looks only at the scheduler's ticks, so on a starved machine it can miss threads that run briefly.
	s, file := start(t, "busy-loop", "both-ways", true), filepath.Join(t.TempDir(), "sampled.churn")
	theirs, ours := cumulative{nanos: map[string]float64{}}, cumulative{nanos: map[string]float64{}}
	table := stacks.NewTable()
	var spans []*stacks.Profile
	sampling := s.sample(t, "--duration", "1h", "--out", file)
	for deadline := time.Now().Add(2 * patience); theirs.total < enough; {
		if time.Now().After(deadline) {
			t.Fatalf("the operator has used only %s of CPU", time.Duration(theirs.total))
		}
		response, err := http.Get("http://" + s.Address(6060) + "/debug/pprof/profile?seconds=4")
		check(t, err)
		data, err := io.ReadAll(response.Body)
		check(t, cmp.Or(err, response.Body.Close()))
		p, err := table.AddProfile(data)
		check(t, err)
		theirs.add(table, p.Samples...)
		spans = append(spans, p)
	}
	sampling.Signal(syscall.SIGINT)
	sampling.output(t)
	check(t, files.Read(t.Context(), []string{file}, nil, func(r *churnv1.Record) error {
		if r.GetProfile() == nil {
			return nil
		}
		p, err := table.AddProfile(r.GetProfile().GetPprof())
		check(t, err)
		var total int64
		for _, s := range p.Samples {
			total += s.Value
		}
		// Between two of its profiles pprof is busy writing, and sees nothing.
		for _, s := range p.Timed {
			if slices.ContainsFunc(spans, func(p *stacks.Profile) bool { return s.UnixNano >= p.Start && s.UnixNano < p.Start+int64(p.Duration) }) {
				ours.add(table, stacks.Sample{Stack: s.Stack, Value: total / int64(len(p.Timed))})
			}
		}
		return nil
	}))
	t.Logf("CPU: %s by pprof, %s by the sampler", time.Duration(theirs.total), time.Duration(ours.total))
	if ratio := ours.total / theirs.total; ratio < 0.7 || ratio > 1.5 {
		t.Errorf("the sampler counts %.2f times pprof's CPU", ratio)
	}
	for _, function := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(theirs.largest(10), ours.largest(10))))) {
		t.Logf("%5.1f%% %5.1f%% %s", theirs.percent(function), ours.percent(function), function)
		if math.Abs(theirs.percent(function)-ours.percent(function)) > 5 {
			t.Errorf("%s differs by more than 5 points", function)
		}
	}
}
