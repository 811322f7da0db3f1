package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

// proxy stands before a cluster that has only ConfigMaps, and answers the nth watch as it is told.
// It needs no network, so that a test can let minutes pass at once.
type proxy struct {
	watch   func(ctx context.Context, n int32) io.Reader
	watches atomic.Int32
	// list replaces the usual answer to a list.
	list func() string
	// timeout is what the last watch asked for, in seconds.
	timeout atomic.Int64
	// from is the version that the last watch asked for.
	from atomic.Pointer[string]
}

func (p *proxy) RoundTrip(req *http.Request) (*http.Response, error) {
	var body io.Reader = strings.NewReader(map[string]string{
		"/api":               `{"kind":"APIVersions","versions":["v1"]}`,
		"/apis":              `{"kind":"APIGroupList"}`,
		"/api/v1":            `{"kind":"APIResourceList","groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","verbs":["list","watch"]}]}`,
		"/api/v1/configmaps": `{"metadata":{"resourceVersion":"1"}}`,
	}[req.URL.Path])
	if p.list != nil && req.URL.Query().Has("limit") {
		body = strings.NewReader(p.list())
	}
	if req.URL.Query().Has("watch") {
		seconds, _ := strconv.ParseInt(req.URL.Query().Get("timeoutSeconds"), 10, 64)
		p.timeout.Store(seconds)
		p.from.Store(new(req.URL.Query().Get("resourceVersion")))
		if body = p.watch(req.Context(), p.watches.Add(1)); body == nil {
			return nil, errors.New("down")
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {acceptJSON}}, Body: io.NopCloser(body)}, nil
}

func (p *proxy) start(t *testing.T) *tape {
	return start(t, Options{Config: &rest.Config{Host: "http://cluster.invalid", Transport: p}})
}

// untilTimeout is a sound watch on a quiet resource that has no bookmarks.
func (p *proxy) untilTimeout(ctx context.Context, _ int32) io.Reader {
	r, w := io.Pipe()
	timeout := time.Duration(p.timeout.Load()) * time.Second
	go func() {
		pause.For(ctx, timeout)
		w.CloseWithError(ctx.Err())
	}()
	return r
}

// bookmarks yields n of them, a minute apart, and then nothing until end or ctx does.
func bookmarks(ctx context.Context, n int, end error) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		for i := 0; i < n && (i == 0 || pause.For(ctx, time.Minute)); i++ {
			fmt.Fprintf(w, `{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"%d"}}}`+"\n", i+2)
		}
		if end != nil && pause.For(ctx, 45*time.Second) {
			w.CloseWithError(end)
		}
	}()
	return r
}

func TestAWatchOpensBehindAProxyThatHoldsBackTheHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := (&proxy{watch: func(ctx context.Context, _ int32) io.Reader {
			pause.For(ctx, time.Minute)
			return bookmarks(ctx, 1000, nil)
		}}).start(t)
		time.Sleep(5 * time.Minute)
		if unwatched := p.unwatched(); unwatched == nil || len(unwatched) > 0 {
			t.Errorf("unwatched: %v", unwatched)
		}
	})
}

func TestADeadWatchLeavesAGapFromItsLastWord(t *testing.T) {
	for name, end := range map[string]error{"silent": nil, "no answer to a ping": errors.New("http2: client connection lost")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lastWord := time.Now().Add(time.Minute)
				front := &proxy{watch: func(ctx context.Context, n int32) io.Reader {
					switch n {
					case 1:
						return bookmarks(ctx, 2, end)
					case 2:
						return strings.NewReader(`{"type":"ERROR","object":{"code":410}}` + "\n")
					}
					return bookmarks(ctx, 0, nil)
				}}
				p := front.start(t)
				time.Sleep(time.Hour)
				p.stop()
				var starts []time.Duration
				for _, r := range p.records {
					if gap := r.GetGap(); gap.GetResource() == "configmaps" {
						starts = append(starts, time.Unix(0, r.GetTimeUnixNano()).Sub(lastWord).Round(time.Second))
					}
				}
				if len(starts) != 1 || starts[0] != 0 {
					t.Errorf("gaps start %v after the last bookmark", starts)
				}
				// The later watches never say a word.
				if covered := p.covered("configmaps"); len(covered) != 1 || !covered[0].until.Equal(lastWord) {
					t.Errorf("%v is covered, and the last bookmark came at %v", covered, lastWord)
				}
			})
		})
	}
}

func TestAWatchStartsAnewAfterEtcdIsRestored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The bookmarks lead to version 3, and a list always says 1.
		front := &proxy{watch: func(ctx context.Context, n int32) io.Reader {
			switch n {
			case 1:
				return bookmarks(ctx, 2, io.EOF)
			case 2:
				return nil
			}
			return bookmarks(ctx, 0, nil)
		}}
		p := front.start(t)
		time.Sleep(5 * time.Minute)
		if from := *front.from.Load(); from != "1" || !p.gap("configmaps") {
			t.Errorf("the watch resumed from %s; a gap: %v", from, p.gap("configmaps"))
		}
	})
}
