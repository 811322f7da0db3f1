package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/churnctl/churnctl/cli/internal/atomicfile"
	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/render/text"
	"github.com/churnctl/churnctl/internal/report"
)

// format is the value of -o.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	switch {
	case value == string(formatText) || value == string(formatJSON):
		*f = format(value)
		return nil
	case filepath.Ext(value) != "":
		return errors.New("pass text or json, as a file is written by `churnctl export --out FILE`")
	}
	return errors.New("pass text or json")
}

func (f *format) addFlag(cmd *cobra.Command) {
	*f = formatText
	cmd.Flags().VarP(f, "output", "o", "text or json")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

// gate is the value of --exit-code.
type gate bool

func (g *gate) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(g), "exit-code", false, "exit 3 when unhealthy and 4 when inconclusive")
}

// check turns a verdict into the command's result.
func (g gate) check(v report.Verdict) error {
	switch {
	case !bool(g) || v == report.Healthy:
		return nil
	case v == report.Unhealthy:
		return exitCode(exitUnhealthy)
	}
	return exitCode(exitInconclusive)
}

// width returns the columns of the terminal on standard output, or 0 if there is none.
func (a *app) width() int {
	if file, ok := a.stdout.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

func (a *app) textOptions() text.Options {
	file, ok := a.stdout.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd()))
	return text.Options{
		Width:   a.width(),
		Color:   terminal && a.getenv("NO_COLOR") == "" && a.getenv("TERM") != "dumb",
		Program: a.program,
	}
}

// writeJSON writes a value with [] for every empty list, so that scripts need not test for null.
func writeJSON[T any](w io.Writer, value *T) error {
	fillLists(reflect.ValueOf(value))
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder lets through some characters that a terminal obeys.
	var safe strings.Builder
	for _, r := range b.String() {
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

func fillLists(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		fillLists(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fillLists(value)
			}
		}
	case reflect.Slice:
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for i := range v.Len() {
			fillLists(v.Index(i))
		}
	}
}

// utc converts Unix nanoseconds, of which zero means no time.
func utc(unixNano int64) time.Time {
	if unixNano == 0 {
		return time.Time{}
	}
	return time.Unix(0, unixNano).UTC()
}

// cell keeps an empty value from shifting a table's columns under awk.
func cell(value string) string { return cmp.Or(value, "-") }

// timeCell spells a time as --since takes it.
func timeCell(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.RFC3339)
}

// checkOut refuses a file that cannot be written, or that is also being read.
func checkOut(path string, sources ...*source.Source) error {
	if out, err := os.Stat(path); err == nil {
		for _, src := range sources {
			for _, input := range src.Paths() {
				if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
					return fmt.Errorf("writing %s would replace its own source: choose another --out", path)
				}
			}
		}
	}
	return atomicfile.Check(path)
}
