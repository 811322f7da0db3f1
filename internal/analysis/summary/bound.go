package summary

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Namespaces holds a cluster's summaries of one period. The objects of each are of its namespace alone.
type Namespaces map[string]Summary

// Limits bound the summaries of one period. Each number is a namespace's. All namespaces
// together get three times as much, shared fairly, so one storm takes nothing from the others.
type Limits struct {
	// Size is in the units of member.size, which are about a field that changed once.
	Size int
	// Events are listed in runs of that many adjacent ones, if not all are.
	Events, Run int
}

var (
	// Detailed holds a minute whole, up to 2,000 objects with one change of one field, or 66 with many changes of 16.
	// Its runs show a loop's rhythm.
	Detailed = Limits{Size: 6000, Events: 20_000, Run: 16}
	// Brief is for hours and more. Its events are spread evenly, for a timeline.
	Brief = Limits{Size: 3000, Events: 2000, Run: 1}
)

const (
	clusterShare = 3
	// leastShare divides a limit into what a namespace gets however many there are.
	leastShare = 100
	// maxParts bounds one object's fields and writes. Changes of yet other shapes count as not compared.
	maxParts = 512
	// maxNamespace is longer than any real name. A longer one could not be a key in a store.
	maxNamespace = 255
)

// share returns the most that each namespace gets of a limit.
func share(limit int, demands []int) int {
	for i, demand := range demands {
		demands[i] = min(demand, limit)
	}
	return max(limit/leastShare, min(limit, fairShare(clusterShare*limit, demands)))
}

// fairShare returns the level at which to cut demands, so that they add up to no more than a total.
func fairShare(total int, demands []int) int {
	for i, demand := range slices.Sorted(slices.Values(demands)) {
		if level := total / (len(demands) - i); demand > level {
			return level
		}
		total -= demand
	}
	return math.MaxInt
}

// Reader passes on the same changes each time, each object's in order. It may leave out those of objects that are not wanted.
type Reader func(wanted func(*churnv1.ObjectRef) bool, emit func(at int64, c *churnv1.Change)) error

// Sample summarises a minute within the [Detailed] limits. It reads twice: to choose the objects, and then to summarise those.
func Sample(read Reader) (Namespaces, error) {
	census := map[string]*population{}
	err := read(func(*churnv1.ObjectRef) bool { return true }, func(_ int64, c *churnv1.Change) {
		name := namespaceOf(c.GetObject())
		if census[name] == nil {
			census[name] = &population{index: map[uint64]int32{}}
		}
		census[name].count(c)
	})
	if err != nil {
		return nil, err
	}
	chosen, out := choose(census, Detailed), Namespaces{}
	for name := range chosen {
		out[name] = Summary{}
	}
	isChosen := func(ref *churnv1.ObjectRef) bool {
		_, ok := chosen[namespaceOf(ref)][idOf(ref)]
		return ok
	}
	err = read(isChosen, func(at int64, c *churnv1.Change) {
		if isChosen(c.GetObject()) {
			out[namespaceOf(c.GetObject())].addBounded(at, c)
		}
	})
	out.keep(chosen, Detailed)
	return out, err
}

func namespaceOf(ref *churnv1.ObjectRef) string {
	if name := ref.GetNamespace(); len(name) <= maxNamespace {
		return name
	}
	return ""
}

func (s Summary) addBounded(at int64, c *churnv1.Change) {
	if o := s[inventory.KeyOf(c.GetObject())]; o != nil && len(o.Fields)+len(o.Writes) >= maxParts && o.Writes[ShapeOf(c)] == nil {
		c = &churnv1.Change{Object: c.GetObject(), Type: c.GetType(), Generation: c.GetGeneration(), Owners: c.GetOwners()}
	}
	s.Add(at, c)
}

// Merge adds one namespace's summary of the period that follows.
func (n Namespaces) Merge(namespace string, later Summary) {
	if n[namespace] == nil {
		n[namespace] = Summary{}
	}
	n[namespace].Merge(later)
}

// Trim brings merged summaries within limits again.
func (n Namespaces) Trim(limits Limits) {
	census := map[string]*population{}
	for name, s := range n {
		census[name] = &population{index: map[uint64]int32{}}
		for _, o := range s {
			census[name].enrol(o)
		}
	}
	n.keep(choose(census, limits), limits)
}

// choose returns, for each namespace, the objects to keep.
func choose(census map[string]*population, limits Limits) map[string]map[uint64]choice {
	var demands []int
	for _, p := range census {
		demands = append(demands, p.size())
	}
	size, chosen := share(limits.Size, demands), map[string]map[uint64]choice{}
	for name, p := range census {
		chosen[name] = p.choose(size)
	}
	return chosen
}

// keep drops the objects that were not chosen, and thins the events of the others.
func (n Namespaces) keep(chosen map[string]map[uint64]choice, limits Limits) {
	var demands []int
	classes := map[string]map[uint64][]*Object{}
	for name, s := range n {
		classes[name] = map[uint64][]*Object{}
		for key, o := range s {
			c, ok := chosen[name][idOf(o.Ref)]
			if !ok {
				delete(s, key)
				continue
			}
			o.Others, classes[name][c.class] = c.others, append(classes[name][c.class], o)
		}
		demands = append(demands, total(eventCounts(slices.Collect(maps.Values(s)))))
	}
	events := share(limits.Events, demands)
	for _, byClass := range classes {
		thinFairly(slices.Collect(maps.Values(byClass)), events, limits.Run)
	}
}

// thinFairly shares a number of events among classes, and then among their objects. So a crowd takes little from a lone loop.
func thinFairly(classes [][]*Object, events, run int) {
	var demands []int
	for _, objects := range classes {
		demands = append(demands, total(eventCounts(objects)))
	}
	forClass := fairShare(events, demands)
	for _, objects := range classes {
		forObject := fairShare(forClass, eventCounts(objects))
		for _, o := range objects {
			o.thin(forObject, run)
		}
	}
}

func eventCounts(objects []*Object) (counts []int) {
	for _, o := range objects {
		counts = append(counts, len(o.Events))
	}
	return counts
}

func total(numbers []int) (sum int) {
	for _, n := range numbers {
		sum += n
	}
	return sum
}

// thin leaves about quota events, in runs that are spread evenly over the changes, and the first of each write.
func (o *Object) thin(quota, run int) {
	if len(o.Events) <= quota {
		return
	}
	stride := o.Count/max(quota/run, 1) + 1
	var kept []Event
	latest := map[*Write]int{}
	changes, block, listed := 0, -1, 0
	for _, e := range o.Events {
		if changes/stride != block {
			block, listed = changes/stride, 0
		}
		changes += 1 + e.Skipped
		if i, known := latest[e.Write]; known && listed >= run {
			kept[i].Skipped += 1 + e.Skipped
			continue
		}
		latest[e.Write], kept, listed = len(kept), append(kept, e), listed+1
	}
	o.Events = kept
}

// estimateDistinct returns about how many values were hashed into a set of 64 bits.
func estimateDistinct(set uint64) int {
	empty := cmp.Or(float64(64-bits.OnesCount64(set)), 0.05)
	return int(math.Round(-64 * math.Log(empty/64)))
}
