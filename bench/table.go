package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"
)

// table gathers results, and prints them as Markdown that also reads well in a terminal.
type table struct {
	head           string
	lines          [][]string
	notes          []string
	missed, failed int
}

func newTable(quick bool) *table {
	t := &table{head: machine(), lines: [][]string{{"Row", "Measure", "Target", "Result", "Beside", "Met"}}}
	if quick {
		t.head += " A quick run: the figures mean little."
	}
	return t
}

func machine() string {
	text := fmt.Sprintf("%s, %s/%s, %d cores", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo")
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		text += " of " + string(m[1])
	}
	if load, err := os.ReadFile("/proc/loadavg"); err == nil {
		first, _, _ := strings.Cut(string(load), " ")
		text += ", load " + first + " at the start"
	}
	return text + "."
}

func (t *table) add(name string, results []result, err error) {
	for _, r := range results {
		met := "yes"
		if !r.met {
			met = "NO"
			t.missed++
		}
		t.lines = append(t.lines, []string{name, r.measure, r.target, r.got, r.beside, met})
	}
	if errors.Is(err, errNoRecordings) {
		t.notes = append(t.notes, fmt.Sprintf("%s did not run: %v", name, err))
	} else if err != nil {
		t.notes = append(t.notes, fmt.Sprintf("%s FAILED: %v", name, err))
		t.failed++
	}
}

func (t *table) print(w io.Writer) {
	widths := make([]int, len(t.lines[0]))
	for _, line := range t.lines {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	fmt.Fprintf(w, "\n%s\n\n", t.head)
	for n, line := range t.lines {
		for i, cell := range line {
			fmt.Fprintf(w, "| %-*s ", widths[i], cell)
		}
		fmt.Fprintln(w, "|")
		if n == 0 {
			for _, width := range widths {
				fmt.Fprint(w, "|", strings.Repeat("-", width+2))
			}
			fmt.Fprintln(w, "|")
		}
	}
	for _, note := range t.notes {
		fmt.Fprintf(w, "\n%s\n", note)
	}
}

func (t *table) verdict() error {
	if t.missed+t.failed > 0 {
		return fmt.Errorf("targets missed: %d, rows failed: %d", t.missed, t.failed)
	}
	return nil
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20)) }

func kibibytes(bytes int64) string { return fmt.Sprintf("%.0f KiB", float64(bytes)/(1<<10)) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
