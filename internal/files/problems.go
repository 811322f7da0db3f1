package files

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	"github.com/churnctl/churnctl/internal/files/internal/walk"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// How many problems are named in gaps, and in the error when nothing is usable.
const (
	maxGaps   = 200
	maxListed = 8
)

// note is what went wrong with a file. The reason is a clause, and the advice a sentence.
type note struct{ reason, advice string }

func (f *file) note(reason, advice string) {
	if n := (note{reason, advice}); !slices.Contains(f.notes, n) {
		f.notes = append(f.notes, n)
	}
}

// report says what was not read of the file, and why.
func (f *file) report() (problems []walk.Problem) {
	if f.damage != nil {
		f.note(walk.Explain(f.damage))
	}
	outcome := "was read only in part: "
	if !f.used {
		if outcome = "was skipped: "; len(f.notes) == 0 {
			f.note(unknown(f.Head))
		}
	}
	for _, n := range f.notes {
		problems = append(problems, walk.Problem{Name: f.Name, Reason: outcome + n.reason, Advice: n.advice})
	}
	return problems
}

// isQuietLog reports the empty log of a container that had nothing to say, which is no loss.
func (f *file) isQuietLog() bool {
	return len(f.Head) == 0 && f.damage == nil && slices.Contains(strings.Split(path.Base(f.Name), ".")[1:], "log")
}

const (
	sendProfile = "Pass the profile itself, as curl -o saves it from /debug/pprof/profile."
	askAgain    = "Collect it again, from the right port and with the right credentials."
)

var forPeople = note{"it is kubectl's output for people, which leaves out most fields", "Add -o yaml --show-managed-fields."}

// lookAlikes are what people send in place of the thing itself, by the words near their start.
var lookAlikes = []struct {
	marks []string
	note
}{
	{[]string{"already in use", "already enabled"}, note{"it is pprof's reply that another profile or trace was running", "Collect it again when the other has ended."}},
	{[]string{"404 page not found", "Unauthorized", "Forbidden", "Client sent an HTTP request to an HTTPS server"}, note{"it is a server's refusal", askAgain}},
	{[]string{"Showing nodes accounting for", "flat  flat%", "Entering interactive mode"}, note{"it is pprof's summary, but has no rows of CPU time", sendProfile}},
	{[]string{"<svg", "\x89PNG", "%PDF-", "JFIF", "GIF8"}, note{"it is a picture", "If it shows a profile, pass the profile itself."}},
	{[]string{"<html", "<!DOCTYPE html", "<!doctype html"}, note{"it is a web page", ""}},
	{[]string{"heap profile: "}, note{"it is a heap profile as text", "Collect /debug/pprof/heap without debug=1."}},
	{[]string{"\xfd7zXZ", "7z\xbc\xaf", "Rar!\x1a"}, note{"its compression is not gzip, zstd, bzip2 or zip", "Unpack it first."}},
	{[]string{"NAME  ", "NAMESPACE  ", "Name:  "}, forPeople},
}

// unknown says why a file that starts with head gave nothing. It never quotes the file, which may be a credential.
func unknown(head []byte) (reason, advice string) {
	s := plaintext.Head(head)
	for _, l := range lookAlikes {
		if slices.ContainsFunc(l.marks, func(mark string) bool { return strings.Contains(s, mark) }) {
			return l.reason, l.advice
		}
	}
	switch {
	case strings.TrimSpace(s) == "":
		return "it is empty", ""
	case strings.HasPrefix(s, "\x1f") && !isProfile([]byte(s)):
		return "it is a binary file that was saved as text, as PowerShell's > does", "Save it with curl -o or Invoke-WebRequest -OutFile."
	case !plaintext.Is(head):
		return "it is binary, and no profile, trace, archive or bundle", "If it is text, convert it to UTF-8 with iconv."
	}
	return "it holds no objects, watch events, audit events, metrics, goroutines or log lines", ""
}

func sentence(p walk.Problem) string {
	return strings.ToValidUTF8(strings.TrimSpace(p.Name+" "+p.Reason), "\uFFFD")
}

func gaps(problems []walk.Problem) (gaps []*churnv1.Gap) {
	for _, p := range problems[:min(len(problems), maxGaps)] {
		gaps = append(gaps, &churnv1.Gap{Stage: churnv1.Gap_STAGE_READ, Reason: sentence(p), Advice: p.Advice})
	}
	if rest := len(problems) - maxGaps; rest > 0 {
		gaps = append(gaps, &churnv1.Gap{
			Stage: churnv1.Gap_STAGE_READ, Count: uint64(rest),
			Reason: fmt.Sprintf("%s more were skipped or read in part", count(rest, "file")), Advice: "Name a smaller folder to see which.",
		})
	}
	return gaps
}

func nothingUsable(paths []string, problems []walk.Problem) error {
	var b strings.Builder
	where := strings.Join(slices.Sorted(slices.Values(paths)), ", ")
	if where == "-" {
		where = "standard input"
	}
	fmt.Fprintf(&b, "nothing to analyse in %s", where)
	if len(problems) == 0 {
		b.WriteString(": there are no files")
	}
	for _, p := range problems[:min(len(problems), maxListed)] {
		fmt.Fprintf(&b, "\n  %s", strings.TrimSpace(sentence(p)+". "+p.Advice))
	}
	if rest := len(problems) - maxListed; rest > 0 {
		fmt.Fprintf(&b, "\n  and %d more", rest)
	}
	b.WriteString("\nPass a bundle, profiles, a trace, metrics, logs, an audit log or the output of kubectl get --watch -o json, or capture them with churnctl record")
	return errors.New(b.String())
}

// losses counts the parts of a file that could not be read.
type losses struct {
	n, firstLine int
	first        error
}

func (l *losses) add(line int, why error) {
	if l.n++; l.n == 1 {
		l.firstLine, l.first = line, why
	}
}

func (l *losses) noteOn(f *file, noun string) {
	switch {
	case l.n == 1:
		f.note(fmt.Sprintf("the %s at line %d was left out, since %v", noun, l.firstLine, l.first), "")
	case l.n > 1:
		f.note(fmt.Sprintf("%s were left out, the first at line %d, since %v", count(l.n, noun), l.firstLine, l.first), "")
	}
}
