package cluster

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// keptLines bounds a log, as rotation does on a node.
	keptLines = 50_000
	// logTime is RFC 3339 with all nine digits, as the kubelet writes it.
	logTime = "2006-01-02T15:04:05.000000000Z07:00"
)

type logLine struct {
	time time.Time
	text string
}

// containerLog holds a container's output, line by line.
type containerLog struct {
	mu      sync.Mutex
	partial []byte
	lines   []logLine
	dropped int
	// grown is closed at the next write, if anybody waits.
	grown chan struct{}
}

func (l *containerLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partial = append(l.partial, p...)
	for {
		line, rest, ok := bytes.Cut(l.partial, []byte("\n"))
		if !ok {
			break
		}
		l.lines, l.partial = append(l.lines, logLine{time.Now(), string(line)}), rest
	}
	if extra := len(l.lines) - keptLines; extra > 0 {
		l.lines, l.dropped = l.lines[extra:], l.dropped+extra
	}
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
	return len(p), nil
}

// from returns the lines from a position on, the position after them, and a signal that there are more.
func (l *containerLog) from(position int) ([]logLine, int, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return l.lines[max(0, position-l.dropped):], l.dropped + len(l.lines), l.grown
}

func (k kubelet) logs(w http.ResponseWriter, r *http.Request) {
	pod := k.pod(w, r)
	if pod == nil {
		return
	}
	// The API server has validated the query, so a value that does not parse is an absent one.
	query := r.URL.Query()
	if query.Get("previous") == "true" {
		http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", r.PathValue("container"), pod.Name), http.StatusBadRequest)
		return
	}
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	if seconds, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		since = time.Now().Add(-time.Duration(seconds) * time.Second)
	}
	room, err := strconv.Atoi(query.Get("limitBytes"))
	limited := err == nil
	log := pod.log
	if r.PathValue("container") != pod.container {
		log = &containerLog{}
	}
	lines, position, grown := log.from(0)
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	for follow := query.Get("follow") == "true"; ; lines, position, grown = log.from(position) {
		for _, line := range lines {
			if line.time.Before(since) {
				continue
			}
			text := line.text + "\n"
			if query.Get("timestamps") == "true" {
				text = line.time.UTC().Format(logTime) + " " + text
			}
			if limited && len(text) >= room {
				fmt.Fprint(w, text[:room])
				return
			}
			room -= len(text)
			fmt.Fprint(w, text)
		}
		if !follow || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-grown:
		case <-pod.killed:
			follow = false
		case <-r.Context().Done():
			return
		}
	}
}
