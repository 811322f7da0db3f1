package podlog

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/extract/logs"
	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const failure = `{"level":"error","msg":"Reconciler error","controller":"widget","name":"w","error":"boom"}`

func count(text string) (lines int, err error) {
	err = reduce(strings.NewReader(text), logs.NewParser(redact.Random(), time.Now()).Line, func(_ time.Time, l *churnv1.Logs) { lines += len(l.GetLines()) })
	return lines, err
}

func TestTheRestOfALongLineIsNoLine(t *testing.T) {
	if n, err := count(failure + "\n" + strings.Repeat("x", 2*maxLine) + failure + "\n" + failure); n != 2 || err != nil {
		t.Errorf("%d lines, %v", n, err)
	}
}

func TestAFloodIsLeftAndItsStartKept(t *testing.T) {
	if n, err := count(strings.Repeat(failure+"\n", maxLines+1)); n != maxLines || !errors.Is(err, ErrTooMuch) {
		t.Errorf("%d lines, %v", n, err)
	}
}
