package safetext

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 日本 \ufffd":    "plain é 日本 \ufffd",
		"\x1b[31mred\x07":      `\x1b[31mred\x07`,
		"a\r\n\tb":             `a\r\n\tb`,
		"\u202eabc\u2066":      `\u202eabc\u2066`,
		"\u009b2J\u2028\uffff": `\u009b2J\u2028\uffff`,
		"\xff\x9b\U000e0041":   `\xff\x9b\U000e0041`,
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
	if got, want := Lines("a\n\tb\r\x1b"), "a\n\tb\\r\\x1b"; got != want {
		t.Errorf("Lines = %q, want %q", got, want)
	}
}

func TestShellSplitsBackIntoTheSameArguments(t *testing.T) {
	args := []string{"deploy/x", "--a=b", "", "a b", "it's", "$(echo no) `echo no` $HOME", "*", "~", "#", "a;b|c&", "\\", "!!", "line\n'1\x1b7\xff\u202e"}
	command := Shell(args...)
	if command != Line(command) || !strings.HasPrefix(command, "deploy/x --a=b '' 'a b' ") {
		t.Errorf("Shell = %q", command)
	}
	out, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+command).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, args) {
		t.Errorf("bash read %q, want %q", got, args)
	}
}

func TestWrap(t *testing.T) {
	for in, want := range map[string][]string{
		"one two three four":       {"one two", "three four"},
		"abcdefghijklm n":          {"abcdefghij", "klm n"},
		"run `a long command`. ok": {"run", "`a long command`.", "ok"},
		"日本語日本語":                   {"日本語日本", "語"},
		"":                         nil,
	} {
		if got := Wrap(in, 10); !slices.Equal(got, want) {
			t.Errorf("Wrap(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzFit(f *testing.F) {
	f.Add("a `b c` 日本語\x1b\u0301\xff", uint8(3))
	f.Fuzz(func(t *testing.T, s string, n uint8) {
		line, width := Line(s), int(n)+2
		if !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || Line(line) != line {
			t.Fatalf("Line = %q", line)
		}
		if cut := Truncate(line, width); Width(cut) > width || !strings.HasPrefix(line, strings.TrimSuffix(cut, "…")) {
			t.Errorf("Truncate = %q", cut)
		}
		lines := Wrap(line, width)
		if strings.ReplaceAll(strings.Join(lines, ""), " ", "") != strings.ReplaceAll(line, " ", "") {
			t.Errorf("Wrap changed the text: %q", lines)
		}
		for _, l := range lines {
			if Width(l) > width && !strings.Contains(l, "`") {
				t.Errorf("Wrap left %q", l)
			}
		}
	})
}
