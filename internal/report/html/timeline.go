package html

import (
	"fmt"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// The size of a chart's viewBox. A day of points is reduced to one value a column.
const (
	chartColumns = 600
	chartHeight  = 50
)

// chart is one series of a timeline. All of a timeline's charts share their time axis.
type chart struct {
	Class, Name, Peak string
	// Area is an SVG path.
	Area     string
	From, To string
}

func charts(r *report.Report, d *report.Detail, finding int) []chart {
	if d == nil || finding >= len(d.Timelines) {
		return nil
	}
	t := d.Timelines[finding]
	axis := r.Window
	for _, series := range [][]report.Point{t.Cores, t.Reconciles, t.Changes} {
		for _, p := range series {
			if axis.Start.IsZero() || p.Start.Before(axis.Start) {
				axis.Start = p.Start
			}
			if p.End.After(axis.End) {
				axis.End = p.End
			}
		}
	}
	if !axis.End.After(axis.Start) {
		return nil
	}
	layout := time.TimeOnly
	if axis.Start.UTC().YearDay() != axis.End.UTC().YearDay() {
		layout = time.DateTime
	}
	var out []chart
	add := func(class, name string, points []report.Point, format func(float64) string) {
		if len(points) > 0 {
			path, peak := Area(points, axis)
			out = append(out, chart{class, name, format(peak), path, axis.Start.UTC().Format(layout), axis.End.UTC().Format(layout) + " UTC"})
		}
	}
	add("cpu", "CPU, cores", t.Cores, phrase.CoreCount)
	add("reconciles", "Reconciles a second", t.Reconciles, phrase.Rate)
	add("changes", "Changes a second", t.Changes, phrase.Rate)
	return out
}

// Area returns an SVG path of 600 by 50: a step curve through the highest value in each column, so that
// a short burst in a long window shows. Columns without data are left blank, unlike zeros.
func Area(points []report.Point, axis report.Window) (path string, peak float64) {
	column := func(t time.Time) int {
		return int(chartColumns * t.Sub(axis.Start).Seconds() / axis.End.Sub(axis.Start).Seconds())
	}
	var heights [chartColumns]float64
	var known [chartColumns + 1]bool
	for _, p := range points {
		from := min(column(p.Start), chartColumns-1)
		for x := from; x < max(column(p.End), from+1); x++ {
			heights[x], known[x] = max(heights[x], p.Value), true
		}
		peak = max(peak, p.Value)
	}
	var b strings.Builder
	for x := 0; x < chartColumns; x++ {
		if !known[x] {
			continue
		}
		fmt.Fprintf(&b, "M%d %d", x, chartHeight)
		for last := 0.0; known[x]; x++ {
			if h := heights[x]; h != last {
				fmt.Fprintf(&b, "H%dV%.1f", x, chartHeight-(chartHeight-2)*h/peak)
				last = h
			}
		}
		fmt.Fprintf(&b, "H%dV%d", x, chartHeight)
	}
	return b.String(), peak
}
