package cli

import (
	"cmp"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/churnctl/churnctl/internal/report/text"
)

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

// cell keeps an empty value from shifting a table's columns under awk.
func cell(value string) string { return cmp.Or(value, "-") }

// timeCell spells a time as --since takes it.
func timeCell(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.RFC3339)
}
