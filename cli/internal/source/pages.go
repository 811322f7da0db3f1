package source

import (
	"net/http"
	"sync"
	"time"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/client/protocol"
)

// renewal leaves time to spare: a proof of identity may be half spent when it is taken from the cache.
const renewal = protocol.ProofLifetime / 4

// Pages returns a transport to the pages of the server that Connect has reached. It stays signed in for as long as it is used.
func (f *Flags) Pages() http.RoundTripper { return &renewing{flags: f, since: f.env.Now()} }

type renewing struct {
	mu    sync.Mutex
	flags *Flags
	pages *client.Pages
	since time.Time
}

func (t *renewing) RoundTrip(r *http.Request) (*http.Response, error) {
	pages, err := t.current(r)
	if err != nil {
		return nil, err
	}
	return pages.RoundTrip(r)
}

func (t *renewing) current(r *http.Request) (*client.Pages, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The monotonic clock stops while a laptop sleeps, and the proof's life does not.
	if now := t.flags.env.Now().Round(0); now.Sub(t.since) > renewal {
		t.pages, t.flags.discovered, t.since = nil, nil, now
	}
	if t.pages != nil {
		return t.pages, nil
	}
	options, err := t.flags.serverOptions(r.Context())
	if err != nil {
		return nil, err
	}
	pages, err := client.DialPages(options)
	if err == nil {
		t.pages = pages
	}
	return pages, err
}
