package cli

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestColourAndWidthFollowTheTerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	if err := unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 72}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		env   map[string]string
		color bool
	}{{nil, true}, {map[string]string{"NO_COLOR": "1"}, false}, {map[string]string{"TERM": "dumb"}, false}} {
		a := newApp(nil, terminal, io.Discard)
		a.getenv = func(name string) string { return c.env[name] }
		if got := a.textOptions(); got.Color != c.color || got.Width != 72 {
			t.Errorf("%v: %+v", c.env, got)
		}
	}
}
