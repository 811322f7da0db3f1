// Package podlog follows a container's log through the API server, or a local
// process's in its file, and keeps only what links a line to a reconcile or a request.
package podlog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/extract/logs"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	maxLine = 64 << 10
	batch   = 500
	// maxLines and maxBytes bound what one chatty container costs the API server and the store.
	maxLines = 20_000
	maxBytes = 64 << 20

	headBytes      = 256 << 10
	excerptTimeout = 10 * time.Second
)

// ErrTooMuch means that the log was left before its time, because of its size.
var ErrTooMuch = errors.New("the log outgrew its limit")

// Follow hands on the lines written from now until ctx or the container ends,
// in batches with the time at which their first line arrived.
func Follow(ctx context.Context, c kube.Client, t *target.Target, r *redact.Redactor, emit func(time.Time, *churnv1.Logs)) error {
	options := &corev1.PodLogOptions{Container: t.Container.Name, Follow: true, Timestamps: true, TailLines: new(int64(0))}
	stream, err := c.CoreV1().Pods(t.Pod.Namespace).GetLogs(t.Pod.Name, options).Stream(ctx)
	if err == nil {
		defer stream.Close()
		err = reduce(stream, logs.NewParser(r, time.Now()).Line, emit)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Head returns the whole lines at the start of a container's log, where a program says what it listens on.
func Head(ctx context.Context, c kube.Client, t *target.Target) (string, error) {
	return excerpt(ctx, c, t, &corev1.PodLogOptions{LimitBytes: new(int64(headBytes))})
}

// Recent returns some whole lines of a container's last half minute.
func Recent(ctx context.Context, c kube.Client, t *target.Target) (string, error) {
	return excerpt(ctx, c, t, &corev1.PodLogOptions{SinceSeconds: new(int64(30)), TailLines: new(int64(100)), LimitBytes: new(int64(maxLine))})
}

func excerpt(ctx context.Context, c kube.Client, t *target.Target, options *corev1.PodLogOptions) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, excerptTimeout)
	defer cancel()
	options.Container = t.Container.Name
	text, err := c.CoreV1().Pods(t.Pod.Namespace).GetLogs(t.Pod.Name, options).DoRaw(ctx)
	return string(text[:bytes.LastIndexByte(text, '\n')+1]), err
}

func reduce(stream io.Reader, parse func(line string) *churnv1.LogLine, emit func(time.Time, *churnv1.Logs)) error {
	var lines []*churnv1.LogLine
	var first time.Time
	flush := func() {
		if len(lines) > 0 {
			emit(first, &churnv1.Logs{Lines: lines})
			lines = nil
		}
	}
	defer flush()
	limited := &io.LimitedReader{R: stream, N: maxBytes}
	reader := bufio.NewReaderSize(limited, maxLine)
	for kept, inLong := 0, false; kept < maxLines; {
		text, long, err := reader.ReadLine()
		switch {
		case err != nil && limited.N == 0:
			return ErrTooMuch
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		// The rest of an overlong line is not a line.
		rest := inLong
		if inLong = long; rest {
			continue
		}
		if line := parse(string(text)); line != nil {
			if len(lines) == 0 {
				first = time.Now()
			}
			kept++
			if lines = append(lines, line); len(lines) == batch {
				flush()
			}
		}
	}
	return ErrTooMuch
}
