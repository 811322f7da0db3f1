package activity

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// floors holds the value from which a quantity is of interest. Each is below what could be a symptom.
var floors = map[Quantity]float64{
	cores: threshold.UnexplainedCores / 2, reconciles: threshold.LoopRate, failedReconciles: 0.01, queueDepth: 2, throttled: 0.02,
	requests: 1, failedRequests: 0.02, changes: threshold.LoopRate / 2, futileChanges: threshold.LoopRate / 2,
}

// level is how far a value is above its floor, in steps of √2 from 1. It is zero below the floor.
type level uint8

func levelOf(q Quantity, value float64) level {
	if floor, ok := floors[q]; ok && value >= floor {
		return level(min(1+2*math.Log2(value/floor), 60))
	}
	return 0
}

// standsFor returns the set of levels that an examined one answers for: from about a third of its value to nearly twice.
func (l level) standsFor() uint64 {
	if l == 0 {
		return 0
	}
	return uint64(0b11111) << l >> 3
}

// course is the levels of one quantity of an operator or a writer, for each stretch.
type course struct {
	row
	// traced says that it has only the stretches with a trace. Those can name the line.
	traced bool
	levels []level
	// unexamined is the set of its levels that no chosen stretch answers for.
	unexamined uint64
}

// weight prefers what can be a fault by itself to changes, of which most are real work.
func (c *course) weight() int {
	if c.Quantity == changes {
		return 1
	}
	return 8
}

// Survey finds the few stretches of a long period that stand for all of it.
type Survey struct {
	// grid is empty, and gives the stretches.
	grid    *Table
	courses map[courseKey]*course
	// used tells the stretches that have any data, and lives the first and the last of each process.
	used  []bool
	lives map[Source][2]int
}

type courseKey struct {
	row
	traced bool
}

// NewSurvey returns one whose stretches are the steps of an empty table.
func NewSurvey(grid *Table) *Survey {
	return &Survey{grid, map[courseKey]*course{}, make([]bool, grid.Steps), map[Source][2]int{}}
}

// Add takes in a part of the period, whose steps are stretches. It looks at the processes that selects picks.
func (s *Survey) Add(t *Table, selects func(*churnv1.Target) bool) {
	offset := int((t.Start - s.grid.Start) / int64(s.grid.Step))
	for r, cells := range t.rows {
		if r.Pod != "" && !selects(r.Target()) {
			continue
		}
		own, tracing := s.course(r, false), t.rows[row{r.Source, traces}]
		for i, c := range cells {
			at := offset + i
			if c.minutes == 0 || at < 0 || at >= len(s.used) {
				continue
			}
			s.note(r.Source, at)
			l := levelOf(r.Quantity, t.value(r.Quantity, c))
			own.add(at, l, len(s.used))
			if isTraced := tracing != nil && tracing[i].sum > 0; isTraced && r.Quantity == cores {
				s.course(r, true).add(at, l, len(s.used))
			}
		}
	}
}

func (s *Survey) course(r row, traced bool) *course {
	key := courseKey{r, traced}
	if s.courses[key] == nil {
		s.courses[key] = &course{row: r, traced: traced}
	}
	return s.courses[key]
}

func (c *course) add(stretch int, l level, stretches int) {
	if l == 0 {
		return
	}
	if c.levels == nil {
		c.levels = make([]level, stretches)
	}
	c.levels[stretch], c.unexamined = l, c.unexamined|1<<l
}

func (s *Survey) note(source Source, stretch int) {
	if s.used[stretch] = true; source.Pod == "" {
		return
	}
	life, known := s.lives[source]
	if !known {
		life[0] = stretch
	}
	s.lives[source] = [2]int{min(life[0], stretch), max(life[1], stretch)}
}

// Used counts the stretches that have any data.
func (s *Survey) Used() (n int) {
	for _, used := range s.used {
		if used {
			n++
		}
	}
	return n
}

// Plan says what to read of a long period.
type Plan struct {
	// Examined come in order. Unexamined holds, for a process or a writer, its highest level that none of those answers for.
	Examined   []capture.Span
	Unexamined []capture.Stretch
	// Ends holds the pods whose first or last metrics lie in some other stretch. Their counters then span their lives.
	Ends map[capture.Span][]string
}

// Plan chooses up to most stretches: the first and the last, those of some moments, then those that answer for the
// most levels, and then those in which the highest levels begin and end. The survey must have data, and is then used up.
func (s *Survey) Plan(most int, moments []int64) Plan {
	courses := slices.DeleteFunc(slices.Collect(maps.Values(s.courses)), func(c *course) bool { return c.levels == nil })
	slices.SortFunc(courses, func(a, b *course) int { return cmp.Or(b.weight()-a.weight(), a.compare(b.row)) })
	first, last := slices.Index(s.used, true), len(s.used)-1
	for !s.used[last] {
		last--
	}
	// The period may begin and end within these two, so they answer for nothing.
	chosen := map[int]bool{first: true, last: true}
	choose := func(i int) {
		if i > first && i < last && !chosen[i] && len(chosen) < most {
			chosen[i] = true
			for _, c := range courses {
				c.unexamined &^= c.levels[i].standsFor()
			}
		}
	}
	for _, at := range moments[:min(len(moments), most/2)] {
		choose(int((at - s.grid.Start) / int64(s.grid.Step)))
	}
	for len(chosen) < most {
		i, found := mostTelling(courses, first+1, last)
		if !found {
			break
		}
		choose(i)
	}
	for _, c := range courses {
		begin, end := c.peak()
		if !c.traced {
			choose(begin)
			choose(end)
		}
	}
	return s.describe(courses, chosen)
}

// mostTelling returns the stretch, from one up to another, that answers for the most levels that none does yet. Of equals it is the busiest.
func mostTelling(courses []*course, from, to int) (best int, found bool) {
	gains, heights := make([]int, to), make([]int, to)
	for _, c := range courses {
		for i := from; i < to && c.unexamined != 0; i++ {
			if answered := c.unexamined & c.levels[i].standsFor(); answered != 0 {
				gains[i] += c.weight() * (bits.OnesCount64(answered) + bits.Len64(answered))
				heights[i] += int(c.levels[i])
			}
		}
	}
	for i := from; i < to; i++ {
		if gains[i] > 0 && cmp.Or(gains[i]-gains[best], heights[i]-heights[best]) > 0 {
			best, found = i, true
		}
	}
	return best, found
}

// peak returns the first and the last stretch that are near the course's highest level.
func (c *course) peak() (begin, end int) {
	near := slices.Max(c.levels).standsFor()
	begin = -1
	for i, l := range c.levels {
		if l > 0 && near&(1<<l) != 0 {
			if end = i; begin < 0 {
				begin = i
			}
		}
	}
	return begin, end
}

func (s *Survey) describe(courses []*course, chosen map[int]bool) Plan {
	span := func(i int) capture.Span { return capture.Span{Start: s.grid.timeOf(i), End: s.grid.timeOf(i + 1)} }
	plan, told := Plan{Ends: map[capture.Span][]string{}}, map[Source]bool{}
	for _, i := range slices.Sorted(maps.Keys(chosen)) {
		plan.Examined = append(plan.Examined, span(i))
	}
	for _, c := range courses {
		worst := -1
		for i, l := range c.levels {
			if c.unexamined&(1<<l) != 0 && !chosen[i] && (worst < 0 || l > c.levels[worst]) {
				worst = i
			}
		}
		if mayBeAFault := !c.traced && c.Quantity != changes; mayBeAFault && worst >= 0 && !told[c.Source] {
			told[c.Source] = true
			plan.Unexamined = append(plan.Unexamined, capture.Stretch{Span: span(worst), Target: c.Target()})
		}
	}
	for source, life := range s.lives {
		for _, i := range life {
			if !chosen[i] && !slices.Contains(plan.Ends[span(i)], source.Pod) {
				plan.Ends[span(i)] = append(plan.Ends[span(i)], source.Pod)
			}
		}
	}
	return plan
}
