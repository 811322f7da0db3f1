package measure

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/timing"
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

// logIndex is the log, read once.
type logIndex struct {
	// current holds the lines that tell of the process's life, and seconds the time that they stand for.
	current    []*churnv1.LogLine
	seconds    float64
	tallies    map[churnv1.LogLine_Kind][]Tally
	reconciled []Tally
	mentions   map[inventory.Key]int
}

// readLogs sets aside the lines from before the other signals, since a log may reach back for days.
func (p *Process) readLogs() {
	index := logIndex{current: p.Logs, tallies: map[churnv1.LogLine_Kind][]Tally{}, mentions: map[inventory.Key]int{}}
	dated := slices.IndexFunc(p.Logs, func(l *churnv1.LogLine) bool { return l.GetTimeUnixNano() != 0 })
	if dated >= 0 {
		index.seconds = Tally{Lines: p.Logs[dated:]}.Seconds()
	}
	if dated >= 0 && p.Life.Seconds() > 0 && len(p.CPU)+len(p.Metrics) > 0 {
		index.current, index.seconds = p.RecentLines(0), p.Life.Seconds()
	}
	for _, l := range p.Logs {
		if l.GetKind() != churnv1.LogLine_KIND_ADMISSION && l.GetName() != "" {
			index.mentions[inventory.Key{Namespace: l.GetNamespace(), Name: l.GetName()}]++
		}
	}
	for kind := range churnv1.LogLine_Kind_name {
		index.tallies[churnv1.LogLine_Kind(kind)] = tally(index.current, churnv1.LogLine_Kind(kind))
	}
	p.logs = index
	p.logs.reconciled = p.onePerReconcile()
}

// RecentLines returns the lines of the process's life and of some time before it, and those without a time.
func (p *Process) RecentLines(before time.Duration) []*churnv1.LogLine {
	if p.Life.Seconds() == 0 {
		return p.Logs
	}
	from, to := p.Life.Start-int64(before+time.Second), p.Life.End+timing.MaxSkew
	return slices.DeleteFunc(slices.Clone(p.Logs), func(l *churnv1.LogLine) bool {
		at := l.GetTimeUnixNano()
		return at != 0 && (at < from || at > to)
	})
}

// Tallies groups the lines of one kind by key, most frequent first. The caller must not change them.
func (p *Process) Tallies(kind churnv1.LogLine_Kind) []Tally { return p.logs.tallies[kind] }

// tally counts the lines that share an ID once.
func tally(lines []*churnv1.LogLine, kind churnv1.LogLine_Kind) []Tally {
	var all []Tally
	index, ids := map[inventory.Key]int{}, map[string]bool{}
	for _, line := range lines {
		if line.GetKind() != kind || ids[line.GetId()] {
			continue
		}
		ids[line.GetId()] = line.GetId() != ""
		key := inventory.Key{Kind: line.GetObjectKind(), Namespace: line.GetNamespace(), Name: line.GetName()}
		i, ok := index[key]
		if !ok {
			i, index[key], all = len(all), len(all), append(all, Tally{Key: key})
		}
		all[i].Lines = append(all[i].Lines, line)
	}
	return mostFrequentFirst(all)
}

func mostFrequentFirst(all []Tally) []Tally {
	slices.SortFunc(all, func(a, b Tally) int { return cmp.Or(cmp.Compare(len(b.Lines), len(a.Lines)), a.Key.Compare(b.Key)) })
	return all
}

// Reconciled returns one line for each reconcile of each key that the log names.
func (p *Process) Reconciled() []Tally { return p.logs.reconciled }

// onePerReconcile takes a reconcile's first line where that is known, else the key's most frequent message.
func (p *Process) onePerReconcile() []Tally {
	tallies := p.Tallies(churnv1.LogLine_KIND_PASS)
	if len(tallies) == 0 || tallies[0].Key.Name == "" {
		tallies = p.Tallies(churnv1.LogLine_KIND_PROGRESS)
	}
	tallies = slices.DeleteFunc(slices.Clone(tallies), func(t Tally) bool { return t.Key.Name == "" })
	for i, t := range tallies {
		if t.Lines[0].GetId() == "" {
			message := Commonest(t.Lines, untimed)
			tallies[i].Lines = slices.DeleteFunc(slices.Clone(t.Lines), func(l *churnv1.LogLine) bool { return untimed(l) != message })
		}
	}
	return mostFrequentFirst(tallies)
}

var lengthOfTime = regexp.MustCompile(`\b\d[\d.]* ?[nµm]?s\b`)

// untimed returns a line's message without how long something took, which differs from one reconcile to the next.
func untimed(l *churnv1.LogLine) string { return lengthOfTime.ReplaceAllString(l.GetMessage(), "") }

// Commonest returns the most frequent value that is not empty, or nothing.
func Commonest[T any](items []T, value func(T) string) string {
	counts := map[string]int{}
	for _, item := range items {
		counts[value(item)]++
	}
	delete(counts, "")
	return append(changes.Commonest(counts), "")[0]
}

// Mentions counts the lines that name an object, other than as one under admission.
func (p *Process) Mentions(k inventory.Key) int {
	n := p.logs.mentions[inventory.Key{Name: k.Name}]
	if k.Namespace != "" {
		n += p.logs.mentions[inventory.Key{Namespace: k.Namespace, Name: k.Name}]
	}
	return n
}

// ErrorText returns a line's error, or else its message.
func ErrorText(l *churnv1.LogLine) string {
	return strings.TrimSpace(cmp.Or(l.GetError(), l.GetMessage()))
}

// HasLog reports whether the process's log was read, though it may have held nothing of interest.
func (p *Process) HasLog() bool {
	return len(p.Logs) > 0 || len(p.Statuses) > 0 && slices.ContainsFunc(p.Statuses[len(p.Statuses)-1].V.GetScrapes(), func(s *churnv1.TargetStatus_Scrape) bool {
		return s.GetSignal() == churnv1.TargetStatus_SIGNAL_LOGS && s.GetError() == ""
	})
}

// LogSeconds returns the time that the tallies stand for, or zero if their lines have no times.
func (p *Process) LogSeconds() float64 { return p.logs.seconds }

// LogRate returns the lines a second of some tallies, or zero if they have no times.
func (p *Process) LogRate(tallies []Tally) float64 {
	if p.LogSeconds() == 0 {
		return 0
	}
	return float64(Lines(tallies)) / p.LogSeconds()
}

// Lines counts the lines of some tallies.
func Lines(tallies []Tally) (n int) {
	for _, t := range tallies {
		n += len(t.Lines)
	}
	return n
}

// Wrote reports whether a tally's lines name the controller, or a key of the kind that it is named after.
func (c *Controller) Wrote(t Tally) bool {
	logger := t.Lines[0].GetController()
	return c.Name != "" && (logger == c.Name || NamedAfter(logger, c.Name) || c.Serves(t.Key.Kind))
}

// LinesOf keeps the tallies that are a controller's or, if none says so, those that are no other's.
func (p *Process) LinesOf(c *Controller, tallies []Tally) []Tally {
	if own := slices.DeleteFunc(slices.Clone(tallies), func(t Tally) bool { return !c.Wrote(t) }); len(own) > 0 {
		return own
	}
	return slices.DeleteFunc(slices.Clone(tallies), func(t Tally) bool {
		return slices.ContainsFunc(p.Controllers, func(other *Controller) bool { return other.Active() && other.Wrote(t) })
	})
}
