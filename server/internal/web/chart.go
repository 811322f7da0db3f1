package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/html"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// How many values a chart asks for at most.
const (
	rowColumns  = 90
	pageColumns = 400
)

// maxTicks is how many labels of the time axis fit a phone.
const maxTicks = 6

const day = 24 * time.Hour

// roundSteps are the lengths of time that people count in.
var roundSteps = []time.Duration{
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day,
}

// stepFor returns the shortest round step that cuts a period into no more than so many parts.
func stepFor(period report.Window, parts int) time.Duration {
	least := length(period) / time.Duration(parts)
	if i := slices.IndexFunc(roundSteps, func(step time.Duration) bool { return step >= least }); i >= 0 {
		return roundSteps[i]
	}
	return least.Truncate(day) + day
}

// charts are an operator's activity over a period. They share one time axis and its marks.
type charts struct {
	Period report.Window
	Series []series
	Ticks  []mark
	// Incidents has a mark for each episode, Images one for each change, and Picked one for each span.
	Incidents, Images, Picked []mark
}

type series struct {
	Class, Name string
	// Caveat says what the values leave out.
	Caveat string
	// Area is an SVG path, and empty if nothing is known.
	Area       string
	Mean, Peak string
	// Readings are for site.js: start and end in Unix milliseconds, and the value.
	Readings [][3]float64
}

// mark is a moment or a stretch of the axis. X and Width are percentages.
type mark struct {
	X, Width, Label string
}

func newCharts(o *operator, at address) charts {
	c := charts{Period: at.Period}
	c.addSeries("cpu", "CPU, cores", o.activity.Cores, phrase.CoreCount)
	c.addSeries("reconciles", "Reconciles a second", o.activity.Reconciles, phrase.Rate)
	c.addSeries("changes", "Changes a second", o.activity.Changes, phrase.Rate)
	if o.partial {
		c.Series[len(c.Series)-1].Caveat = "in your namespaces"
	}
	for _, in := range o.Incidents {
		for _, e := range in.GetEpisodes() {
			c.Incidents = c.appendMark(c.Incidents, lasted(in, e), in.GetCause())
		}
	}
	for _, change := range o.imageChanges(at.Period) {
		c.Images = c.appendMark(c.Images, report.Window{Start: change.At(), End: change.At()}, shortImage(change.To.GetImage()))
	}
	spans := inOrder(at.Span, at.Other)
	for i, span := range spans {
		label := ""
		if len(spans) == 2 {
			label = [...]string{"before", "after"}[i]
		}
		c.Picked = c.appendMark(c.Picked, span, label)
	}
	step := stepFor(at.Period, maxTicks)
	for t := at.Period.Start.Truncate(step).Add(step); t.Before(at.Period.End); t = t.Add(step) {
		layout := "15:04"
		if t.Equal(t.Truncate(day)) {
			layout = "2 Jan"
		}
		c.Ticks = c.appendMark(c.Ticks, report.Window{Start: t, End: t}, t.Format(layout))
	}
	return c
}

func (c *charts) addSeries(class, name string, points []report.Point, format func(float64) string) {
	s := series{Class: class, Name: name}
	var within []report.Point
	var sum, seconds float64
	for _, p := range points {
		if shared, _ := overlap(p.Window, c.Period); length(shared) > 0 {
			within = append(within, report.Point{Window: shared, Value: p.Value})
			s.Readings = append(s.Readings, [3]float64{float64(shared.Start.UnixMilli()), float64(shared.End.UnixMilli()), p.Value})
			sum, seconds = sum+p.Value*length(shared).Seconds(), seconds+length(shared).Seconds()
		}
	}
	if len(within) > 0 {
		area, peak := html.Area(within, c.Period)
		s.Area, s.Mean, s.Peak = area, format(sum/seconds), format(peak)
	}
	c.Series = append(c.Series, s)
}

// appendMark adds the part of a window that lies in the period, if any does.
func (c *charts) appendMark(marks []mark, w report.Window, label string) []mark {
	shared, ok := overlap(w, c.Period)
	if !ok {
		return marks
	}
	percent := func(d time.Duration) string {
		return fmt.Sprintf("%.2f%%", 100*d.Seconds()/length(c.Period).Seconds())
	}
	// A minute must still show in a week.
	width := max(length(shared), length(c.Period)/pageColumns)
	return append(marks, mark{X: percent(shared.Start.Sub(c.Period.Start)), Width: percent(width), Label: label})
}

// inOrder returns the spans that are set, the earliest first.
func inOrder(spans ...report.Window) []report.Window {
	spans = slices.DeleteFunc(spans, func(w report.Window) bool { return w.Start.IsZero() })
	slices.SortStableFunc(spans, func(a, b report.Window) int { return a.Start.Compare(b.Start) })
	return spans
}
