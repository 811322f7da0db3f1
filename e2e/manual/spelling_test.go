//go:build linux

package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	ourProgram = regexp.MustCompile(`(?:^|[ /])(churnctl|churn-agent|churn-server)( [a-z]+)?( .*|$)`)
	ourRelease = regexp.MustCompile(`( -n|^helm \w+) churnctl`)
	ourPackage = regexp.MustCompile(`go (?:test|run) .*?\./([\w/]+)`)
	flagName   = regexp.MustCompile(` (--?[a-zA-Z][\w-]*)`)
	testName   = regexp.MustCompile(`-(?:run|fuzz)[ =]'?\^?(\w+)`)
	goFlag     = regexp.MustCompile(`^-(h|v|run|fuzz|fuzztime|count|race|timeout|parallel|short|bench)$`)
)

// checkSpelling looks up what is ours in a command that is not run: subcommands, flags, packages, tests and steps.
func (w *world) checkSpelling(t *testing.T, c command) {
	text := strings.Join(strings.Fields(strings.ReplaceAll(c.text, "\\\n", "")), " ")
	text = ourRelease.ReplaceAllString(text, "$1 RELEASE")
	var known string
	var wanted []string
	if m := ourProgram.FindStringSubmatch(text); m != nil {
		help, _ := w.shell(t, w.bin, m[1]+m[2]+" --help").CombinedOutput()
		known, wanted = string(help), []string{`Usage:\s+` + m[1] + m[2]}
		for _, flag := range flagName.FindAllStringSubmatch(m[3], -1) {
			wanted = append(wanted, `(?m)^ +(-\w, )?`+flag[1]+`[ ,]`)
		}
	} else if m := ourPackage.FindStringSubmatch(text); m != nil {
		known, wanted = readAll(t, m[1]+"/*.go"), []string{`package \w+`}
		if name := testName.FindStringSubmatch(text); name != nil {
			wanted = append(wanted, `func \w*`+name[1])
		}
		for _, flag := range flagName.FindAllStringSubmatch(text, -1) {
			if !goFlag.MatchString(flag[1]) {
				wanted = append(wanted, `flag\.\w+\((&\S+ )?"`+strings.TrimLeft(flag[1], "-")+`"|/golden"`)
			}
		}
	} else if steps, ok := strings.CutPrefix(text, ".ci/run"); ok {
		known = readAll(t, ".ci/run")
		for step := range strings.FieldsSeq(steps) {
			wanted = append(wanted, `step_`+regexp.QuoteMeta(step)+`\(\)`)
		}
	}
	for _, pattern := range wanted {
		if !matches(pattern, known) {
			t.Errorf("line %d: %s\nnothing there matches %s", c.line, c.text, pattern)
		}
	}
}

func readAll(t *testing.T, pattern string) string {
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	must(t, err)
	var all []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		all = append(all, text...)
	}
	return string(all)
}
