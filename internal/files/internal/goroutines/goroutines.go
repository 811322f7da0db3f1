// Package goroutines turns goroutine dumps in text into pprof profiles. It reads
// /debug/pprof/goroutine with debug=1 or debug=2, and what Go prints on SIGQUIT.
package goroutines

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
)

const groupedHeader = "goroutine profile: total "

// Recognizes reports whether a line starts a dump or a goroutine.
func Recognizes(line string) bool {
	_, ok := prefixOf(line)
	return ok
}

// prefixOf returns the words that a log has put before such a line.
func prefixOf(line string) (words []string, ok bool) {
	i := strings.Index(line, "goroutine ")
	if i < 0 || i > 0 && line[i-1] != ' ' && line[i-1] != '\t' {
		return nil, false
	}
	if !strings.HasPrefix(line[i:], groupedHeader) && headerID(line[i:]) == "" {
		return nil, false
	}
	return strings.Fields(line[:i]), true
}

// withoutPrefix takes as many words from a line as its goroutine's header had before it.
// It returns nothing for a line of another pod, whose prefix differs in more than the time.
func withoutPrefix(line string, prefix []string) string {
	for _, want := range prefix {
		end := strings.IndexAny(line+" ", " \t")
		if isTime := strings.Contains(want, ":"); !isTime && line[:end] != want {
			return ""
		}
		line = strings.TrimSpace(line[end:])
	}
	return line
}

// headerID reads "goroutine 7 [running]:".
func headerID(line string) string {
	rest, ok := strings.CutPrefix(line, "goroutine ")
	id, rest, _ := strings.Cut(rest, " ")
	if !ok || strings.Trim(id, "0123456789") != "" || !strings.Contains(rest, "[") || !strings.HasSuffix(rest, ":") {
		return ""
	}
	return id
}

// park ends the stack of every goroutine that waits. The text hides that frame, and gives a state instead.
const park = "runtime.gopark"

// isParked reads the state in a header such as "goroutine 7 [chan receive, 5 minutes]:".
func isParked(header string) bool {
	_, state, _ := strings.Cut(header, "[")
	isBusy := func(busy string) bool { return strings.HasPrefix(state, busy) }
	return !slices.ContainsFunc([]string{"running", "runnable", "preempted", "syscall"}, isBusy)
}

// Parse returns each dump in a reader from plaintext.NewReader. cut reports that the
// last goroutine was left out, since the text ends in the middle of it.
func Parse(r io.Reader) (dumps []*profile.Profile, cut bool, err error) {
	var p parser
	var prefix []string
	for line, err := range plaintext.Lines(r) {
		if err != nil {
			return nil, false, err
		}
		s := strings.TrimSpace(line.Text)
		if words, ok := prefixOf(s); ok {
			prefix = words
		}
		s = withoutPrefix(s, prefix)
		whole := p.line(s)
		if cut = !line.Ended && s != "" && !whole && p.sample != nil; cut {
			p.sample = nil
		}
	}
	p.endDump()
	return p.dumps, cut, nil
}

type frame struct {
	function, file string
	line           int64
}

type parser struct {
	dumps []*profile.Profile

	dump      *profile.Profile
	grouped   bool
	ids       map[string]bool
	locations map[frame]*profile.Location
	functions map[frame]*profile.Function

	sample *profile.Sample
	// function waits for its file, which is on the next line.
	function string
	// parked says that the goroutine waits, by its header.
	parked bool
}

// line reports whether a stack may end with s.
func (p *parser) line(s string) bool {
	id := headerID(s)
	switch {
	case s == "":
	case strings.HasPrefix(s, groupedHeader):
		p.startDump(true)
	case id != "":
		// Each idle thread of a crashed process is goroutine 0.
		if p.dump == nil || p.grouped || p.ids[id] && id != "0" {
			p.startDump(false)
		}
		p.ids[id] = true
		p.startSample(1)
		p.parked = isParked(s)
	case p.grouped:
		return p.groupedLine(s)
	case p.sample == nil:
	case strings.HasPrefix(s, "created by "):
		p.endSample()
	case strings.HasSuffix(s, ")") && strings.LastIndexByte(s, '(') > 0:
		p.function = s[:strings.LastIndexByte(s, '(')]
	case p.function != "":
		place, _, offset := strings.Cut(s, " +0x")
		place, _, _ = strings.Cut(place, " fp=0x")
		if p.parked && p.function != park {
			p.addFrame(park, "runtime/proc.go:0")
		}
		p.parked = false
		ok := p.addFrame(p.function, place)
		p.function = ""
		return ok && offset
	case !strings.HasPrefix(s, "..."): // "...12 frames elided..."
		p.endSample()
	}
	return false
}

// groupedLine reads "3 @ 0x1 0x2" and "# 0x1 main.f+0x2a /src/main.go:12".
func (p *parser) groupedLine(s string) bool {
	words := strings.Fields(s)
	if len(words) > 1 && words[1] == "@" {
		if count, err := strconv.ParseInt(words[0], 10, 32); err == nil && count > 0 {
			p.startSample(count)
		}
		return false
	}
	if p.sample == nil || len(words) < 4 || words[0] != "#" || !strings.HasPrefix(words[1], "0x") {
		return false
	}
	function, _, _ := strings.Cut(words[2], "+0x")
	return p.addFrame(function, strings.Join(words[3:], " "))
}

func (p *parser) addFrame(function, place string) bool {
	colon := strings.LastIndexByte(place, ':')
	line, err := strconv.ParseInt(place[colon+1:], 10, 32)
	if colon < 0 || err != nil {
		return false
	}
	f := frame{function, place[:colon], line}
	if p.locations[f] == nil {
		symbol := frame{f.function, f.file, 0}
		if p.functions[symbol] == nil {
			p.functions[symbol] = &profile.Function{ID: uint64(len(p.functions) + 1), Name: f.function, Filename: f.file}
			p.dump.Function = append(p.dump.Function, p.functions[symbol])
		}
		p.locations[f] = &profile.Location{ID: uint64(len(p.locations) + 1), Line: []profile.Line{{Function: p.functions[symbol], Line: line}}}
		p.dump.Location = append(p.dump.Location, p.locations[f])
	}
	p.sample.Location = append(p.sample.Location, p.locations[f])
	return true
}

func (p *parser) startSample(count int64) {
	p.endSample()
	p.sample = &profile.Sample{Value: []int64{count}}
}

func (p *parser) endSample() {
	if len(cmp.Or(p.sample, &profile.Sample{}).Location) > 0 {
		p.dump.Sample = append(p.dump.Sample, p.sample)
	}
	p.sample, p.function = nil, ""
}

func (p *parser) startDump(grouped bool) {
	p.endDump()
	unit := &profile.ValueType{Type: "goroutine", Unit: "count"}
	p.dump = &profile.Profile{SampleType: []*profile.ValueType{unit}, PeriodType: unit, Period: 1}
	p.grouped, p.ids = grouped, map[string]bool{}
	p.locations, p.functions = map[frame]*profile.Location{}, map[frame]*profile.Function{}
}

func (p *parser) endDump() {
	if p.endSample(); p.dump != nil && len(p.dump.Sample) > 0 {
		p.dumps = append(p.dumps, p.dump)
	}
}
