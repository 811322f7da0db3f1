package files

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/churnctl/churnctl/internal/extract/logs"
	"github.com/churnctl/churnctl/internal/files/internal/document"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var logsFormat = &format{line: isLogLine, read: readLogs, ofProcess: true, private: true}

const (
	linesPerRecord = 1000
	// lookAhead is how many lines are searched for one with a year, which klog's lack.
	lookAhead = 1000
	maxPieces = 1 << 20
	// maxReply bounds a JSON object that is spread over lines, which may be a whole reply of a log store.
	maxReply = 64 << 20
)

func isLogLine(l plaintext.Line) bool {
	_, ok := logs.Recognizes(l.Text)
	return ok || logs.InEnvelope(l.Text) || len(logs.Items(l.Text)) > 0
}

// compacted joins the lines of each JSON object that jq has spread out.
func compacted(lines iter.Seq2[plaintext.Line, error]) iter.Seq2[plaintext.Line, error] {
	return func(yield func(plaintext.Line, error) bool) {
		var object []byte
		var closer string
		for line, err := range lines {
			body := strings.TrimSpace(line.Text)
			switch {
			case object == nil && body == "{":
				object, closer = []byte(body), strings.Replace(strings.TrimRight(line.Text, " "), "{", "}", 1)
				continue
			case object != nil && strings.TrimRight(line.Text, ", ") == closer:
				line.Text, object = string(object)+"}", nil
			case object != nil && (body == "" || isIndented(line.Text)) && len(object) < maxReply && err == nil:
				object = append(object, body...)
				continue
			default:
				object = nil
			}
			if !yield(line, err) {
				return
			}
		}
	}
}

// itemized takes apart the lines that are lists of log lines.
func itemized(lines iter.Seq2[plaintext.Line, error]) iter.Seq2[plaintext.Line, error] {
	return func(yield func(plaintext.Line, error) bool) {
		for line, err := range lines {
			items := logs.Items(line.Text)
			if len(items) == 0 && !yield(line, err) {
				return
			}
			for _, item := range items {
				if !yield(plaintext.Line{Text: item, Number: line.Number, Ended: true}, nil) {
					return
				}
			}
		}
	}
}

// sectionMark is what kubectl cluster-info dump prints around each container's log.
var sectionMark = regexp.MustCompile(`^==== (START|END) logs for container (\S+) of pod ([^\s/]+)/(\S+) ====`)

// logReader gathers a file's lines by the container that wrote them.
type logReader struct {
	*job
	parser *logs.Parser
	lines  map[place]*logs.Batch
	// section is the container whose log kubectl cluster-info dump is printing.
	section place
	// pieces holds the start of each container's line that the runtime has split.
	pieces map[place][]byte
	lost   losses
}

func readLogs(j *job) error {
	r := &logReader{job: j, lines: map[place]*logs.Batch{}, pieces: map[place][]byte{}}
	var waiting []plaintext.Line
	var nested nesting
	begin := func(now time.Time) {
		r.parser = logs.NewParser(j.redactor, now)
		for _, line := range waiting {
			r.line(line)
		}
	}
	for line, err := range itemized(compacted(plaintext.Lines(j.in))) {
		switch {
		case err != nil:
			return err
		case nested.hides(line.Text):
		case j.nests && (auditFormat.line(line) || objectsFormat.line(line)):
			nested.open = true
		case r.parser != nil:
			r.line(line)
		default:
			waiting = append(waiting, line)
			if at, ok := logs.Recognizes(line.Text); ok && !at.IsZero() {
				begin(at)
			} else if len(waiting) == lookAhead {
				begin(j.logTime())
			}
		}
	}
	if r.parser == nil {
		begin(j.logTime())
	}
	r.finish()
	return nil
}

func (j *job) logTime() time.Time {
	if at := j.timeOr(0); at != 0 {
		return time.Unix(0, at)
	}
	return j.now
}

func (r *logReader) line(line plaintext.Line) {
	if m := sectionMark.FindStringSubmatch(strings.TrimSpace(line.Text)); m != nil {
		if r.section = (place{}); m[1] == "START" {
			r.section = place{m[3], m[4], m[2]}
		}
		return
	}
	prefix, body := logs.SplitPrefix(line.Text)
	at := cmp.Or(r.section, place{prefix.Namespace, prefix.Pod, prefix.Container})
	if head := r.pieces[at]; prefix.Partial {
		if len(head) < maxPieces {
			r.pieces[at] = append(head, body...)
		}
		return
	} else if head != nil {
		body = string(head) + body
		delete(r.pieces, at)
	}
	if r.lines[at] == nil {
		r.lines[at] = r.parser.NewBatch()
	}
	batch := r.lines[at]
	l := batch.Add(prefix, body)
	switch {
	case !line.Ended && isCut(l, body, batch.Earlier(l)):
		batch.Drop(l)
		r.lost.add(line.Number, document.ErrCut)
	case l != nil:
	case strings.HasPrefix(body, `{"`) && !r.nests && !gjson.Valid(body):
		r.lost.add(line.Number, errNotJSON)
	}
}

// isCut judges a last line without a line feed, which is as often just the end of a paste.
func isCut(l *churnv1.LogLine, body string, earlier []*churnv1.LogLine) bool {
	if l == nil {
		return strings.Count(body, "{") > strings.Count(body, "}") && strings.Contains(body, `{"`) || strings.Count(body, `"`)%2 == 1 && strings.Contains(body, `="`)
	}
	if strings.HasSuffix(strings.TrimSpace(body), "}") {
		return false
	}
	shorter := false
	for _, e := range earlier {
		if e.GetMessage() == l.GetMessage() && e.GetNamespace() == l.GetNamespace() && e.GetName() == l.GetName() && len(e.GetId()) == len(l.GetId()) {
			return false
		}
		shorter = shorter || strings.HasPrefix(e.GetMessage(), l.GetMessage()) && strings.HasPrefix(e.GetNamespace(), l.GetNamespace()) && strings.HasPrefix(e.GetName(), l.GetName())
	}
	return shorter
}

func (r *logReader) finish() {
	r.lost.noteOn(r.file, "log line")
	for _, at := range slices.SortedFunc(maps.Keys(r.lines), place.compare) {
		lines := r.lines[at].Finish()
		inTimeOrder(lines)
		for chunk := range slices.Chunk(lines, linesPerRecord) {
			record := &churnv1.Record{TimeUnixNano: chunk[0].GetTimeUnixNano(), Signal: &churnv1.Record_Logs{Logs: &churnv1.Logs{Lines: chunk}}}
			if at.pod != "" {
				record.Target = r.places.named(at)
			}
			r.keep(record)
		}
	}
	if len(r.kept) == 0 && len(r.formats) == 1 {
		r.note("none of its log lines names an object, an error or a request", "Raise the operator's log level.")
	}
}

// inTimeOrder sorts lines. Those of a log that runs newest first are also turned round within each second.
func inTimeOrder(lines []*churnv1.LogLine) {
	byTime := func(a, b *churnv1.LogLine) int { return cmp.Compare(a.GetTimeUnixNano(), b.GetTimeUnixNano()) }
	trend := 0
	for i := 1; i < len(lines); i++ {
		trend += byTime(lines[i], lines[i-1])
	}
	if trend < 0 {
		slices.Reverse(lines)
	}
	slices.SortStableFunc(lines, byTime)
}
