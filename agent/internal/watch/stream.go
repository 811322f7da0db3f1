package watch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/churnctl/churnctl/agent/internal/watch/policy"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// errGarbled marks an event that would be as unreadable on a second try.
var errGarbled = errors.New("unreadable watch event")

const (
	// watchTimeout is when the API server ends a watch at the latest. The clean end is all that
	// confirms a quiet resource: bookmarks come only from a watch cache whose version has moved.
	watchTimeout = time.Minute
	// longestSilence is when a watch is taken for dead. A proxy may keep a stream
	// open after its own connection has died, and no ping shows that.
	longestSilence = watchTimeout + 30*time.Second
)

// nextTimeout varies, so that watches which opened together do not reopen together.
func nextTimeout() time.Duration {
	return (watchTimeout - rand.N(watchTimeout/4)).Truncate(time.Second)
}

var errSilent = errors.New("the watch fell silent")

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
	// watchdog ends a read that has waited for longestSilence.
	watchdog *time.Timer
}

// watchRequest asks for the events after a version, of one name unless that is empty.
type watchRequest struct {
	collection
	name, accept, after string
	// timeout is the server's for the whole watch, and patience is ours for its header.
	timeout, patience time.Duration
}

func (a *api) watch(ctx context.Context, w watchRequest) (*stream, error) {
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {w.after},
		"timeoutSeconds": {strconv.Itoa(int(w.timeout.Seconds()))},
	}
	if w.name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", w.name).String())
	}
	r, err := a.send(ctx, a.url(w.collection, query), w.accept, nil, w.patience)
	if err != nil {
		return nil, err
	}
	s := &stream{reply: r, version: w.after}
	s.watchdog = time.AfterFunc(longestSilence, r.close)
	s.watchdog.Stop()
	s.lines = bufio.NewReader(s)
	return s, nil
}

func (s *stream) Read(p []byte) (int, error) {
	s.watchdog.Reset(longestSilence)
	n, err := s.reply.Read(p)
	if n > 0 {
		s.arrived = time.Now()
	}
	if !s.watchdog.Stop() {
		err = errSilent
	}
	return n, err
}

func isBookmark(e policy.Event) bool { return e.Type == churnv1.Change_TYPE_UNSPECIFIED }

// next returns the next change or bookmark. It returns io.EOF when the server ends the watch.
func (s *stream) next() (policy.Event, error) {
	for {
		line, err := s.line()
		if err != nil {
			return policy.Event{}, err
		}
		if strings.TrimSpace(line) == "" {
			continue
		}
		e, version, err := parseEvent(line)
		if err != nil {
			return e, err
		}
		if version != "" {
			s.version = version
		}
		e.At = s.arrived
		return e, nil
	}
}

// line returns a string, which the tracker reads without another copy.
func (s *stream) line() (string, error) {
	var line strings.Builder
	for {
		part, err := s.lines.ReadSlice('\n')
		switch line.Write(part); {
		case line.Len() > maxObjectBytes:
			return "", fmt.Errorf("%w: over %d MiB", errGarbled, maxObjectBytes>>20)
		case errors.Is(err, io.EOF) && line.Len() > 0:
			return "", io.ErrUnexpectedEOF
		case !errors.Is(err, bufio.ErrBufferFull):
			return line.String(), err
		}
	}
}

// parseEvent reads as much of an event as the policy needs, and leaves it to
// the tracker to validate the rest. A bookmark has no type.
func parseEvent(line string) (e policy.Event, version string, err error) {
	eventType, object := gjson.Get(line, "type").Str, gjson.Get(line, "object")
	if eventType == "" || !object.IsObject() {
		return e, "", errGarbled
	}
	if eventType == "ERROR" {
		return e, "", &apiError{Code: int(object.Get("code").Int()), Message: object.Get("message").Str}
	}
	e.Type, e.JSON = eventTypes[eventType], object.Raw
	e.Whole = gjson.Get(object.Raw, "kind").Str != "PartialObjectMetadata"
	// The policy remembers names, which must not hold on to the whole line.
	gjson.Get(object.Raw, "metadata").ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			e.Name = strings.Clone(value.Str)
		case "namespace":
			e.Namespace = strings.Clone(value.Str)
		case "resourceVersion":
			version = strings.Clone(value.Str)
		case "ownerReferences":
			e.Owner = ownerIn(value)
		}
		return true
	})
	if n, err := strconv.ParseUint(version, 10, 64); err == nil {
		e.Version = n
	}
	return e, version, nil
}

// ownerIn returns the controller among owner references, else the first.
func ownerIn(references gjson.Result) (owner policy.Owner) {
	references.ForEach(func(_, ref gjson.Result) bool {
		if owner.Name == "" || ref.Get("controller").Bool() {
			field := func(name string) string { return strings.Clone(gjson.Get(ref.Raw, name).Str) }
			owner = policy.Owner{APIVersion: field("apiVersion"), Kind: field("kind"), Name: field("name")}
		}
		return true
	})
	return owner
}
