package podlog

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/internal/extract/logs"
	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// pollPeriod is also the most by which a line's time is late.
const pollPeriod = 20 * time.Millisecond

// FollowFile is Follow for the file to which a local process logs.
func FollowFile(ctx context.Context, path string, r *redact.Redactor, emit func(time.Time, *churnv1.Logs)) error {
	t, err := openTail(ctx, path)
	if err != nil {
		return err
	}
	defer func() { t.file.Close() }()
	parser := logs.NewParser(r, time.Now())
	// As the kubelet does, it dates a line when it comes: klog's own times name no zone, and zap's no fraction.
	return reduce(t, func(line string) *churnv1.LogLine {
		prefix, body := logs.SplitPrefix(line)
		prefix.Time = time.Now()
		return parser.Body(prefix, body)
	}, emit)
}

// CheckFile tells whether FollowFile can follow a file.
func CheckFile(path string) error {
	// Opening a pipe would wait for its writer.
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New(path + " is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}

// tail reads what is added to a file until ctx ends, as `tail -F` does.
type tail struct {
	ctx    context.Context
	file   *os.File
	offset int64
}

func openTail(ctx context.Context, path string) (*tail, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		file.Close()
		return nil, err
	}
	return &tail{ctx, file, end}, nil
}

func (t *tail) Read(p []byte) (int, error) {
	for {
		n, err := t.file.ReadAt(p, t.offset)
		if t.offset += int64(n); n > 0 {
			return n, nil
		}
		if !errors.Is(err, io.EOF) {
			return 0, err
		}
		if !t.startOver() && !pause.For(t.ctx, pollPeriod) {
			return 0, io.EOF
		}
	}
}

// startOver goes to the start of a file that has been emptied or replaced, and reports whether it did.
func (t *tail) startOver() bool {
	opened, _ := t.file.Stat()
	named, err := os.Stat(t.file.Name())
	if err != nil || !named.Mode().IsRegular() || os.SameFile(opened, named) && named.Size() >= t.offset {
		return false
	}
	file, err := os.Open(t.file.Name())
	if err != nil {
		return false
	}
	t.file.Close()
	t.file, t.offset = file, 0
	return true
}
