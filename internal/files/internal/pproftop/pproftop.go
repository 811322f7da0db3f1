// Package pproftop turns the table that pprof's top prints of a CPU profile into a profile.
//
// The table has no stacks. Functions that each have more than half of the time under them must
// share stacks, so they are taken as one call path, the largest outermost. The rest gets no caller.
package pproftop

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
)

// unknown is the frame that stands for callers which the table does not tell.
const unknown = "…"

var (
	rowLine   = regexp.MustCompile(`^(\S+)\s+[\d.e-]+%\s+[\d.e-]+%\s+(\S+)\s+([\d.e-]+)%\s+(\S.*?)(?: \((?:partial-)?inline\))?$`)
	totalLine = regexp.MustCompile(`% of (\S+) total`)
	lasted    = regexp.MustCompile(`^Duration: ([^\s,]+)`)
	units     = strings.NewReplacer("mins", "m", "hrs", "h")
)

// Recognizes reports whether a line is a row of such a table.
func Recognizes(line string) bool {
	_, ok := parseRow(line)
	return ok
}

type row struct {
	function  string
	flat, cum time.Duration
	// share is cum's, of the total.
	share float64
}

func parseRow(line string) (row, bool) {
	if line == "" || line[0] < '0' || line[0] > '9' || strings.Count(line, "%") < 3 {
		return row{}, false
	}
	m := rowLine.FindStringSubmatch(line)
	if m == nil {
		return row{}, false
	}
	percent, _ := strconv.ParseFloat(m[3], 64)
	r := row{function: m[4], flat: duration(m[1]), cum: duration(m[2]), share: percent / 100}
	return r, r.cum > 0 && r.flat <= r.cum && r.share > 0
}

// duration returns zero for what is no length of time, such as a heap profile's bytes.
func duration(s string) time.Duration {
	d, _ := time.ParseDuration(units.Replace(s))
	return max(d, 0)
}

// table is all that was printed of one profile, in any number of listings.
type table struct {
	duration, total time.Duration
	rows            []row
	listed          map[string]bool
}

// Parse returns a profile for each one that a reader from plaintext.NewReader has tables of.
func Parse(r io.Reader) (profiles []*profile.Profile, err error) {
	var t table
	isCPU := true
	next := func() {
		if len(t.rows) > 0 {
			profiles = append(profiles, t.profile())
		}
		t = table{}
	}
	for line, err := range plaintext.Lines(r) {
		if err != nil {
			return nil, err
		}
		s := strings.TrimSpace(line.Text)
		if kind, ok := strings.CutPrefix(s, "Type: "); ok {
			isCPU = kind == "cpu" // Block and mutex profiles count time too.
		} else if m := lasted.FindStringSubmatch(s); m != nil {
			next()
			t.duration = duration(m[1])
		} else if m := totalLine.FindStringSubmatch(s); m != nil {
			if t.total != 0 && t.total != duration(m[1]) {
				next()
			}
			t.total = duration(m[1])
		} else if r, ok := parseRow(s); ok && isCPU && !t.listed[r.function] {
			if t.listed == nil {
				t.listed = map[string]bool{}
			}
			t.rows, t.listed[r.function] = append(t.rows, r), true
		}
	}
	next()
	return profiles, nil
}

func (t *table) profile() *profile.Profile {
	// Of two with the same time under them, the one that spends more of it itself is the callee.
	slices.SortStableFunc(t.rows, func(a, b row) int { return cmp.Or(cmp.Compare(b.cum, a.cum), cmp.Compare(a.flat, b.flat)) })
	total := max(cmp.Or(t.total, time.Duration(float64(t.rows[0].cum)/t.rows[0].share)), t.rows[0].cum)
	unit := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	p := &profile.Profile{SampleType: []*profile.ValueType{unit}, PeriodType: unit, DurationNanos: int64(t.duration)}
	locate := func(function string) *profile.Location {
		id := uint64(len(p.Function) + 1)
		f := &profile.Function{ID: id, Name: strings.ToValidUTF8(function, "\uFFFD")}
		l := &profile.Location{ID: id, Line: []profile.Line{{Function: f}}}
		p.Function, p.Location = append(p.Function, f), append(p.Location, l)
		return l
	}
	add := func(d time.Duration, stack ...*profile.Location) {
		if d > 0 {
			p.Sample = append(p.Sample, &profile.Sample{Location: stack, Value: []int64{int64(d)}})
		}
	}
	const maxDepth = 64
	depth := 0
	for depth < min(len(t.rows), maxDepth) && t.rows[depth].cum > total/2 {
		depth++
	}
	var path []*profile.Location
	left := total
	for i, r := range t.rows[:depth] {
		if i+1 < depth {
			r.cum -= t.rows[i+1].cum
		}
		path = append([]*profile.Location{locate(r.function)}, path...)
		add(r.cum, path...)
		left -= r.cum
	}
	root := locate(unknown)
	// Beside a path, the table does not tell which of the other functions lie under it.
	if depth == 0 {
		for _, r := range t.rows {
			add(min(r.flat, left), locate(r.function), root)
			left -= min(r.flat, left)
		}
	}
	add(left, root)
	return p
}
