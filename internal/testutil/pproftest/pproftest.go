// Package pproftest makes random profiles, and compares profiles as google/pprof reads them.
package pproftest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// Random returns a valid profile that uses every field. Its symbols come from
// a small pool, so that several profiles have stacks in common.
func Random(r *rand.Rand) *profile.Profile {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	number := func() int64 {
		return []int64{0, 1, r.Int64N(1000), r.Int64N(9) * 1e7, -r.Int64N(9), int64(r.Uint64())}[r.IntN(6)]
	}
	step := uint64(1 + r.IntN(2)*r.IntN(1000))
	p := &profile.Profile{
		TimeNanos: r.Int64N(1 << 60), DurationNanos: r.Int64N(1e10), Period: number(),
		PeriodType: &profile.ValueType{Type: pick("cpu", ""), Unit: "nanoseconds"},
		Comments:   []string{"", "a comment"}[:r.IntN(3)],
		DropFrames: pick("", "drop"), KeepFrames: pick("", "keep"), DefaultSampleType: pick("", "cpu"), DocURL: pick("", "doc"),
	}
	for range 1 + r.IntN(4) {
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: pick("samples", "cpu", "alloc_space", "inuse_space"), Unit: pick("count", "bytes")})
	}
	for i := range uint64(r.IntN(3)) {
		p.Mapping = append(p.Mapping, &profile.Mapping{
			ID: 1 + i*step, Start: r.Uint64N(3) << 22, Limit: r.Uint64(), Offset: r.Uint64N(2), File: pick("/bin/op", "[vdso]"), BuildID: pick("", "abc"),
			HasFunctions: r.IntN(2) == 0, HasFilenames: r.IntN(2) == 0, HasLineNumbers: r.IntN(2) == 0, HasInlineFrames: r.IntN(2) == 0,
		})
	}
	for i := range uint64(1 + r.IntN(12)) {
		name := pick("main.", "example.com/a/b.(*T).", "example.com/a.G[go.shape.int].", "", strings.Repeat("x.", 400)) + pick("f", "g", "\xff", "")
		p.Function = append(p.Function, &profile.Function{
			ID: 1 + i*step, Name: name, SystemName: pick(name, name, "_Z"), Filename: pick("a/b.go", "a/c.go", ""), StartLine: r.Int64N(2) * 40,
		})
	}
	for i := range uint64(1 + r.IntN(2)*r.IntN(400) + r.IntN(8)) {
		l := &profile.Location{ID: 1 + i*step, Address: uint64(number()), IsFolded: r.IntN(9) == 0}
		if m := r.IntN(3); m < len(p.Mapping) {
			l.Mapping = p.Mapping[m]
		}
		for range r.IntN(4) {
			l.Line = append(l.Line, profile.Line{Function: p.Function[r.IntN(len(p.Function))], Line: number(), Column: r.Int64N(2)})
		}
		p.Location = append(p.Location, l)
	}
	for range r.IntN(2)*r.IntN(300) + r.IntN(10) {
		s := &profile.Sample{}
		for range r.IntN(7) {
			s.Location = append(s.Location, p.Location[r.IntN(len(p.Location))])
		}
		for range p.SampleType {
			s.Value = append(s.Value, number())
		}
		switch r.IntN(6) {
		case 0:
			s.Label = map[string][]string{pick("controller", "k"): {pick("a", "b"), "c"}}
		case 1:
			s.NumLabel = map[string][]int64{"time": {1 + r.Int64N(1<<60)}}
		case 2:
			s.NumLabel, s.NumUnit = map[string][]int64{"bytes": {number(), 7}}, map[string][]string{"bytes": {"bytes", "kb"}}
		}
		p.Sample = append(p.Sample, s)
	}
	return p
}

// Bytes returns p in pprof's format, gzipped.
func Bytes(p *profile.Profile) []byte {
	var b bytes.Buffer
	if err := p.Write(&b); err != nil {
		panic(err) // A bytes.Buffer takes every write.
	}
	return b.Bytes()
}

// Describe spells out all of a profile but its IDs, its unused symbols and the order of its samples.
func Describe(data []byte) ([]string, error) {
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, err
	}
	head := fmt.Sprintf("%d %d %d %q %q %q", p.TimeNanos, p.DurationNanos, p.Period, p.Comments,
		[]string{p.DropFrames, p.KeepFrames, p.DefaultSampleType, p.DocURL}, []string{p.PeriodType.Type, p.PeriodType.Unit})
	for _, t := range p.SampleType {
		head += fmt.Sprintf(" %q/%q", t.Type, t.Unit)
	}
	for _, m := range p.Mapping {
		head += fmt.Sprint(" ", m.Start, m.Limit, m.Offset, m.File, " ", m.BuildID, m.HasFunctions, m.HasFilenames, m.HasLineNumbers, m.HasInlineFrames)
	}
	locations := map[*profile.Location]string{}
	for _, l := range p.Location {
		text := fmt.Sprintf("\n\t%#x in %d %t", l.Address, slices.Index(p.Mapping, l.Mapping), l.IsFolded)
		for _, line := range l.Line {
			f := line.Function
			text += fmt.Sprintf(" %q %q %q:%d:%d from %d", f.Name, f.SystemName, f.Filename, line.Line, line.Column, f.StartLine)
		}
		locations[l] = text
	}
	var samples []string
	for _, s := range p.Sample {
		var b strings.Builder
		fmt.Fprint(&b, s.Value, s.Label, s.NumLabel, s.NumUnit)
		for _, l := range s.Location {
			b.WriteString(locations[l])
		}
		samples = append(samples, b.String())
	}
	slices.Sort(samples)
	return append([]string{head}, samples...), nil
}

// Same returns an error that shows the first difference between two profiles.
func Same(want, got []byte) error {
	w, err := Describe(want)
	if err != nil {
		return fmt.Errorf("the wanted profile: %w", err)
	}
	g, err := Describe(got)
	if err != nil {
		return err
	}
	if len(w) != len(g) {
		return fmt.Errorf("got %d samples, want %d", len(g)-1, len(w)-1)
	}
	for i := range w {
		if w[i] != g[i] {
			return fmt.Errorf("got  %s\nwant %s", g[i], w[i])
		}
	}
	return nil
}
