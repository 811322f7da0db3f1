// Package metrics reduces Prometheus text to the series that the analysis reads.
//
// expfmt parses the samples. It gets only the wanted lines, and one at a time, because
// it would decode every series of a page and give up at the first cut or foreign line.
package metrics

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/timestamp"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// maxLine is the longest line that is looked at.
const maxLine = 64 << 10

// ErrNotMetrics is returned for text without a single line of Prometheus text.
var ErrNotMetrics = errors.New("not Prometheus text")

// Scrape is one reply of a metrics endpoint.
type Scrape struct {
	Metrics *churnv1.Metrics
	// Time comes from a line that holds only a date, before the scrape. It may be zero.
	Time time.Time
}

// File is what a text holds.
type File struct {
	Scrapes []Scrape
	// Damaged holds the numbers of the lines of wanted series that could not be read.
	Damaged []int
}

// Parse reads one scrape. Of a series that it holds twice, the first counts, as in Prometheus.
func Parse(r io.Reader) (*churnv1.Metrics, error) {
	f, err := (&parser{single: true}).read(r)
	if err != nil {
		return nil, err
	}
	if len(f.Scrapes) == 0 {
		return &churnv1.Metrics{}, nil
	}
	return f.Scrapes[0].Metrics, nil
}

// Recognizes reports whether a line belongs to Prometheus text.
func Recognizes(line string) bool {
	if isComment(line) {
		return true
	}
	if !wanted(nameOf(line)) {
		return false
	}
	_, ok := parseSample(line)
	return ok
}

func isComment(line string) bool {
	return strings.HasPrefix(line, "# TYPE ") || strings.HasPrefix(line, "# HELP ")
}

// ParseFile reads any number of scrapes, one after the other, among other
// lines. With an error it returns what came before.
func ParseFile(r io.Reader) (File, error) { return new(parser).read(r) }

func (p *parser) read(r io.Reader) (File, error) {
	p.seen = map[string]int{}
	in := bufio.NewReaderSize(r, maxLine)
	for n := 1; ; n++ {
		line, err := in.ReadSlice('\n')
		switch {
		case err == nil, errors.Is(err, io.EOF):
			p.line(n, strings.TrimSpace(string(line)), err == nil)
		case errors.Is(err, bufio.ErrBufferFull):
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = in.ReadSlice('\n')
			}
		}
		switch {
		case errors.Is(err, io.EOF) && !p.prometheus:
			return p.file, ErrNotMetrics
		case errors.Is(err, io.EOF):
			return p.file, nil
		case err != nil:
			return p.file, fmt.Errorf("read metrics: %w", err)
		}
	}
}

type parser struct {
	file File
	// single says that the text is known to be one scrape.
	single bool
	// comments counts the HELP and TYPE lines so far. seen holds that count for each series of the current scrape.
	comments   int
	seen       map[string]int
	date       time.Time
	lastBucket string
	prometheus bool
}

func (p *parser) line(n int, line string, ended bool) {
	name := nameOf(line)
	switch {
	case isComment(line):
		p.comments, p.prometheus = p.comments+1, true
	case strings.HasSuffix(name, "_bucket"):
		p.lastBucket = line
	case wanted(name):
		s, ok := parseSample(line)
		if !ok || !ended && p.comments > 0 && !p.confirms(s) {
			p.file.Damaged = append(p.file.Damaged, n)
			return
		}
		p.prometheus = true
		p.add(s)
	default:
		if at, ok := dateOf(line); ok {
			p.date = at
		} else if !p.prometheus && strings.Contains(name, "_") {
			_, p.prometheus = parseSample(line)
		}
	}
}

// confirms vouches for a reply's last line when it lacks its newline, and so
// may lack digits: a histogram's count repeats its last bucket.
func (p *parser) confirms(s *churnv1.Metrics_Series) bool {
	bucket, ok := parseSample(p.lastBucket)
	return ok && bucket.GetValue() == s.GetValue() && strings.TrimSuffix(bucket.GetName(), "_bucket")+"_count" == s.GetName()
}

func (p *parser) add(s *churnv1.Metrics_Series) {
	if math.IsNaN(s.GetValue()) || math.IsInf(s.GetValue(), 0) {
		return
	}
	id := fmt.Sprintf("%s%q", s.GetName(), s.GetLabels())
	comments, again := p.seen[id]
	if again && p.isSameScrape(comments) {
		return
	}
	if again || len(p.file.Scrapes) == 0 {
		p.file.Scrapes = append(p.file.Scrapes, Scrape{&churnv1.Metrics{}, p.date})
		p.date = time.Time{}
		clear(p.seen)
	}
	p.seen[id] = p.comments
	m := p.file.Scrapes[len(p.file.Scrapes)-1].Metrics
	m.Series = append(m.Series, s)
}

// isSameScrape reports whether a series that comes again is a flaw of one page, and not the start of the next.
func (p *parser) isSameScrape(commentsBefore int) bool {
	if p.single {
		return true
	}
	if !p.date.IsZero() {
		return false
	}
	datesSeparate := !p.file.Scrapes[len(p.file.Scrapes)-1].Time.IsZero()
	sameFamily := p.comments > 0 && p.comments == commentsBefore
	return datesSeparate || sameFamily
}

// dateOf reads what date(1) prints, or HTTP's Date header.
func dateOf(line string) (time.Time, bool) {
	line = strings.TrimPrefix(strings.Trim(line, "#=- "), "Date: ")
	if len(line) < 10 || len(line) > 64 || strings.Contains(line, "_") {
		return time.Time{}, false
	}
	if at, ok := timestamp.Parse(line); ok {
		return at, true
	}
	return timestamp.ParseDate(line)
}
