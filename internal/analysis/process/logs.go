package process

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Tally is the log's lines of one sort about one key. Logs are sampled, so counts are lower bounds.
type Tally struct {
	// Key has no kind if the log gives none.
	Key   inventory.Key
	Lines []*churnv1.LogLine
}

// Seconds returns the time from the first line to the last.
func (t Tally) Seconds() float64 {
	first, last := t.Lines[0].GetTimeUnixNano(), t.Lines[len(t.Lines)-1].GetTimeUnixNano()
	if first == 0 {
		return 0
	}
	return float64(last-first) / 1e9
}

// Rate returns the lines a second, or zero.
func (t Tally) Rate() float64 {
	if t.Seconds() == 0 {
		return 0
	}
	return float64(len(t.Lines)-1) / t.Seconds()
}

// Tallies groups the lines of one kind by key, most frequent first. Lines that share an ID count once.
func (p *Process) Tallies(kind churnv1.LogLine_Kind) []Tally {
	var all []Tally
	index := map[inventory.Key]int{}
	ids := map[string]bool{}
	for _, line := range p.Logs {
		if line.GetKind() != kind || ids[line.GetId()] {
			continue
		}
		ids[line.GetId()] = line.GetId() != ""
		key := inventory.Key{Kind: line.GetObjectKind(), Namespace: line.GetNamespace(), Name: line.GetName()}
		i, ok := index[key]
		if !ok {
			i, index[key] = len(all), len(all)
			all = append(all, Tally{Key: key})
		}
		all[i].Lines = append(all[i].Lines, line)
	}
	slices.SortFunc(all, func(a, b Tally) int {
		return cmp.Or(cmp.Compare(len(b.Lines), len(a.Lines)), cmp.Compare(a.Key.String(), b.Key.String()))
	})
	return all
}

// Reconciled returns, for each key that the log names, one line a pass: the
// pass's first line where that is known, else the key's most frequent message.
func (p *Process) Reconciled() []Tally {
	tallies := p.Tallies(churnv1.LogLine_KIND_PASS)
	if len(tallies) == 0 || tallies[0].Key.Name == "" {
		tallies = p.Tallies(churnv1.LogLine_KIND_PROGRESS)
	}
	tallies = slices.DeleteFunc(tallies, func(t Tally) bool { return t.Key.Name == "" })
	for i, t := range tallies {
		if t.Lines[0].GetId() == "" {
			message := Commonest(t.Lines, (*churnv1.LogLine).GetMessage)
			tallies[i].Lines = slices.DeleteFunc(t.Lines, func(l *churnv1.LogLine) bool { return l.GetMessage() != message })
		}
	}
	return tallies
}

// Commonest returns the most frequent value that is not empty.
func Commonest[T any](items []T, value func(T) string) string {
	counts := map[string]int{}
	var best string
	for _, item := range items {
		v := value(item)
		if v == "" {
			continue
		}
		if counts[v]++; counts[v] > counts[best] || counts[v] == counts[best] && v < best {
			best = v
		}
	}
	return best
}

// Mentions counts the lines that name an object, other than as one under admission.
func (p *Process) Mentions(k inventory.Key) int {
	if p.mentions == nil {
		p.mentions = map[inventory.Key]int{}
		for _, l := range p.Logs {
			if l.GetKind() != churnv1.LogLine_KIND_ADMISSION && l.GetName() != "" {
				p.mentions[inventory.Key{Namespace: l.GetNamespace(), Name: l.GetName()}]++
			}
		}
	}
	n := p.mentions[inventory.Key{Name: k.Name}]
	if k.Namespace != "" {
		n += p.mentions[inventory.Key{Namespace: k.Namespace, Name: k.Name}]
	}
	return n
}

// ErrorText returns a line's error, or else its message.
func ErrorText(l *churnv1.LogLine) string {
	return strings.TrimSpace(cmp.Or(l.GetError(), l.GetMessage()))
}

// LogSeconds returns the time that the log spans.
func (p *Process) LogSeconds() float64 {
	first := slices.IndexFunc(p.Logs, func(l *churnv1.LogLine) bool { return l.GetTimeUnixNano() != 0 })
	if first < 0 {
		return 0
	}
	return Tally{Lines: p.Logs[first:]}.Seconds()
}

// TotalRate adds up the tallies' rates.
func TotalRate(tallies []Tally) (rate float64) {
	for _, t := range tallies {
		rate += t.Rate()
	}
	return rate
}

// LinesOf keeps the tallies whose lines are a controller's, if the log tells.
func LinesOf(c *Controller, tallies []Tally) []Tally {
	own := slices.DeleteFunc(slices.Clone(tallies), func(t Tally) bool {
		return c == nil || !NamedAfter(t.Lines[0].GetController(), c.Name) && t.Lines[0].GetController() != c.Name && !c.Serves(t.Key.Kind)
	})
	if len(own) == 0 {
		return tallies
	}
	return own
}
