// Package table reads the tables that kubectl prints for people.
package table

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
)

// Table is a header and the rows under it.
type Table struct {
	// Columns are in upper case.
	Columns []string
	Rows    []Row
	// Resource, Namespace and Name are as the last command or description before the table gives them, if any does.
	Resource, Namespace, Name string
	// Cluster is the command's --context, if it has one.
	Cluster string
}

// Row holds the cells by their column. Of a row with empty cells, it holds only those that are certain.
type Row map[string]string

var (
	colour    = regexp.MustCompile("\x1b\\[[0-9;]*m")
	gap       = regexp.MustCompile(`[ \x{a0}]{2,}|\t+`)
	header    = regexp.MustCompile(`^[A-Z][A-Z0-9()/_.\s\x{a0}-]+$`)
	command   = regexp.MustCompile(`\b(?:kubectl|oc|k)\s(?:.*\s)?(?:get|describe|events)\b(.*)`)
	namespace = regexp.MustCompile(`\s(?:-n|--namespace)[ =]?([a-z0-9-]+)`)
	cluster   = regexp.MustCompile(`\s--context[ =](\S+)`)
	flag      = regexp.MustCompile(`\s(?:-[nol]|--namespace|--context)\s+\S+|\s-\S+`)
	name      = regexp.MustCompile(`^([a-z0-9.]+/)?[a-z0-9][a-z0-9.:-]*$`)
	age       = regexp.MustCompile(`^(?:(\d{1,2})y)?(?:(\d{1,4})d)?(?:(\d{1,3})h)?(?:(\d{1,3})m)?(?:(\d{1,3})s)?$`)
)

// headless are the rows that can be told without their header, which grep drops.
var headless = []struct {
	mark, columns string
	row           *regexp.Regexp
}{
	{"/", "NAME READY STATUS RESTARTS AGE", regexp.MustCompile(`^` + podRow)},
	{"/", "NAMESPACE NAME READY STATUS RESTARTS AGE", regexp.MustCompile(`^[a-z0-9-]+\s+` + podRow)},
	{" over ", "TYPE REASON AGE FROM MESSAGE", regexp.MustCompile(`^(Normal|Warning)\s+\w+\s+\w+ \(x\d+ over \w+\)\s`)},
}

const podRow = `[a-z0-9][a-z0-9.-]*\s+\d+/\d+\s+[A-Z]\S+\s+\d+( \(\w+ ago\))?\s+\d\w+$`

// Recognizes reports whether a line is the header of a table of objects or of events, or a row that needs none.
func Recognizes(line string) bool {
	line = plain(line)
	return columnsOf(line) != nil || columnsOfRow(strings.TrimSpace(line)) != nil
}

func columnsOfRow(line string) []string {
	for _, h := range headless {
		if strings.Contains(line, "  ") && strings.Contains(line, h.mark) && h.row.MatchString(line) {
			return strings.Fields(h.columns)
		}
	}
	return nil
}

func plain(line string) string {
	if !strings.Contains(line, "\x1b") {
		return line
	}
	return colour.ReplaceAllString(line, "")
}

func columnsOf(line string) []string {
	if len(line) > 512 || !strings.Contains(line, "NAME") && !strings.Contains(line, "REASON") && !strings.HasPrefix(line, "Type") {
		return nil
	}
	if strings.Join(strings.Fields(line), " ") == "Type Reason Age From Message" {
		return strings.Fields(strings.ToUpper(line))
	}
	columns := gap.Split(line, -1)
	if len(columns) == 1 {
		columns = strings.Fields(line)
	}
	has := func(column string) bool { return slices.Contains(columns, column) }
	ofEvents := has("REASON") && has("OBJECT") && has("MESSAGE")
	if !header.MatchString(line) || len(columns) < 2 || !has("NAME") && !ofEvents {
		return nil
	}
	return columns
}

// OfEvents reports whether the rows are Events, and not the objects themselves.
func (t *Table) OfEvents() bool {
	return slices.Contains(t.Columns, "REASON") && slices.Contains(t.Columns, "MESSAGE") &&
		(slices.Contains(t.Columns, "OBJECT") || !slices.Contains(t.Columns, "NAME"))
}

// Parse returns the tables in a reader from plaintext.NewReader.
func Parse(r io.Reader) (tables []*Table, err error) {
	var context Table
	var open *Table
	begin := func(columns []string) {
		t := context
		t.Columns, open = columns, &t
		tables = append(tables, open)
	}
	for line, err := range plaintext.Lines(r) {
		if err != nil {
			return nil, err
		}
		s := strings.TrimSpace(plain(line.Text))
		if columns := columnsOf(s); columns != nil {
			begin(columns)
			continue
		}
		if columns := columnsOfRow(s); columns != nil && open.row(s) == nil {
			begin(columns)
		}
		// A rule under the header, or dots for rows that were left out.
		if strings.Trim(s, "-.… \t") == "" {
			continue
		}
		if row := open.row(s); row != nil {
			open.Rows = append(open.Rows, row)
			continue
		}
		// Rows with an age cannot be mistaken, so a remark between them does not end their table.
		if open != nil && (command.MatchString(s) || !slices.Contains(open.Columns, "AGE")) {
			open = nil
		}
		context.learn(s)
	}
	return tables, nil
}

// learn takes what a command, or the head of a description, says of the tables after it.
func (t *Table) learn(line string) {
	if m := command.FindStringSubmatch(line); m != nil {
		*t = Table{}
		if ns := namespace.FindStringSubmatch(line); ns != nil {
			t.Namespace = ns[1]
		}
		if context := cluster.FindStringSubmatch(line); context != nil {
			t.Cluster = context[1]
		}
		if args := strings.Fields(flag.ReplaceAllString(m[1], "")); len(args) > 0 {
			t.Resource, _, _ = strings.Cut(args[0], "/")
		}
		return
	}
	// A description pads the values of its head to one column, and its first Name is the object's.
	switch words := strings.Fields(line); {
	case len(words) != 2:
	case words[0] == "Name:" && t.Name == "":
		t.Name = words[1]
	case words[0] == "Namespace:" && t.Namespace == "":
		t.Namespace = words[1]
	}
}

// row returns nil for a line that is none of the table's.
func (t *Table) row(line string) Row {
	if t == nil {
		return nil
	}
	cells := gap.Split(line, len(t.Columns))
	if words := strings.Fields(line); len(cells) == 1 && len(words) == len(t.Columns) {
		cells = words
	}
	row := Row{}
	for i, cell := range cells {
		row[t.Columns[i]] = cell
		// Any later cell may be the empty one.
		if len(cells) < len(t.Columns) && t.Columns[i] == "NAME" {
			if last := len(t.Columns) - 1; t.Columns[last] == "AGE" {
				row["AGE"] = cells[len(cells)-1]
			}
			break
		}
	}
	if t.OfEvents() {
		if row["MESSAGE"] == "" || row["TYPE"] != "Normal" && row["TYPE"] != "Warning" {
			return nil
		}
		return row
	}
	_, aged := Age(row["AGE"])
	if len(cells) < 2 || !name.MatchString(row["NAME"]) || !aged && slices.Contains(t.Columns, "AGE") {
		return nil
	}
	return row
}

// Age reads a cell such as 5m3s or 2d4h.
func Age(cell string) (d time.Duration, ok bool) {
	m := age.FindStringSubmatch(cell)
	if m == nil || cell == "" {
		return 0, false
	}
	const day = 24 * time.Hour
	for i, unit := range []time.Duration{365 * day, day, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.Atoi(m[i+1]) // A unit that is left out counts as zero.
		d += time.Duration(n) * unit
	}
	return d, true
}
