package watch

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/churnctl/churnctl/agent/internal/watch/policy"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// errGarbled marks an event that would be as unreadable on a second try.
var errGarbled = errors.New("unreadable watch event")

var eventTypes = map[string]churnv1.Change_Type{
	"ADDED":    churnv1.Change_TYPE_ADDED,
	"MODIFIED": churnv1.Change_TYPE_MODIFIED,
	"DELETED":  churnv1.Change_TYPE_DELETED,
}

// stream is an open watch: one event a line.
type stream struct {
	*reply
	lines *bufio.Reader
	// arrived is when the latest bytes came in.
	arrived time.Time
	// version is where a watch that resumes this one starts.
	version string
}

// watch opens a stream after a version, on one name unless that is empty.
func (a *api) watch(ctx context.Context, c collection, name, accept, after string) (*stream, error) {
	query := url.Values{"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {after}}
	if name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String())
	}
	r, err := a.send(ctx, a.url(c, query), accept, nil)
	if err != nil {
		return nil, err
	}
	s := &stream{reply: r, version: after}
	s.lines = bufio.NewReader(s)
	return s, nil
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.reply.Read(p)
	s.arrived = time.Now()
	return n, err
}

// next returns the next change. It returns io.EOF when the server ends the watch.
func (s *stream) next() (policy.Event, error) {
	for {
		line, err := s.line()
		if err != nil {
			return policy.Event{}, err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		e, version, err := parseEvent(line)
		if err != nil {
			return e, err
		}
		if version != "" {
			s.version = version
		}
		if e.Type != churnv1.Change_TYPE_UNSPECIFIED {
			e.At = s.arrived
			return e, nil
		}
	}
}

func (s *stream) line() (line []byte, err error) {
	for {
		part, err := s.lines.ReadSlice('\n')
		switch line = append(line, part...); {
		case len(line) > maxObjectBytes:
			return nil, fmt.Errorf("%w: over %d MiB", errGarbled, maxObjectBytes>>20)
		case errors.Is(err, io.EOF) && len(line) > 0:
			return nil, io.ErrUnexpectedEOF
		case !errors.Is(err, bufio.ErrBufferFull):
			return line, err
		}
	}
}

// parseEvent reads as much of an event as the policy needs. A bookmark has no type.
func parseEvent(line []byte) (e policy.Event, version string, err error) {
	var envelope struct {
		Type   string          `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	var head struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Name            string         `json:"name"`
			Namespace       string         `json:"namespace"`
			ResourceVersion string         `json:"resourceVersion"`
			OwnerReferences []policy.Owner `json:"ownerReferences"`
		} `json:"metadata"`
	}
	if json.Unmarshal(line, &envelope) != nil || json.Unmarshal(envelope.Object, &head) != nil {
		// The decoder's message may quote the object, and so a credential.
		return e, "", errGarbled
	}
	if envelope.Type == "ERROR" {
		refused := &apiError{}
		if json.Unmarshal(envelope.Object, refused) != nil {
			return e, "", errGarbled
		}
		return e, "", refused
	}
	meta := head.Metadata
	e = policy.Event{
		Type: eventTypes[envelope.Type], Namespace: meta.Namespace, Name: meta.Name,
		JSON: envelope.Object, Whole: head.Kind != "PartialObjectMetadata",
	}
	if n, err := strconv.ParseUint(meta.ResourceVersion, 10, 64); err == nil {
		e.Version = n
	}
	for i, owner := range meta.OwnerReferences {
		if i == 0 || owner.Controller {
			e.Owner = owner
		}
	}
	return e, meta.ResourceVersion, nil
}
