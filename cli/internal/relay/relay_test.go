package relay

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/churnctl/churnctl/internal/client/protocol"
)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// serve returns a relay in front of a server, and a channel with the result of Serve.
func serve(t *testing.T, server transport) (*Relay, chan error) {
	y, err := Listen(0, server, "/?since=6h")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- y.Serve(t.Context()) }()
	return y, done
}

type reply struct {
	code   int
	header http.Header
	body   string
}

// ask takes the names and values of headers in turn.
func (y *Relay) ask(t *testing.T, method, path string, headers ...string) reply {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+y.host+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{resp.StatusCode, resp.Header, string(body)}
}

func TestOnlyTheBrowserThatFollowedTheLinkGetsThrough(t *testing.T) {
	var relayed atomic.Int32
	y, done := serve(t, func(r *http.Request) (*http.Response, error) {
		relayed.Add(1)
		if r.URL.RequestURI() != "/incidents/a%2Fb?since=1h" || r.Header.Get("Cookie") != "" || r.Header.Get(protocol.UIHeader) == "" {
			t.Errorf("the server got %s with %v", r.URL, r.Header)
		}
		w := httptest.NewRecorder()
		http.SetCookie(w, &http.Cookie{Name: "planted", Value: "1"})
		http.Redirect(w, r, "/elsewhere", http.StatusSeeOther)
		return w.Result(), nil
	})
	link, _ := url.Parse(y.Link())
	if link.Hostname() != "127.0.0.1" {
		t.Errorf("it listens on %s", link.Host)
	}
	entry := y.ask(t, "GET", link.RequestURI(), "Sec-Fetch-Site", "cross-site")
	given, err := http.ParseSetCookie(entry.header.Get("Set-Cookie"))
	if err != nil || given.Path != y.root+"/" || !given.HttpOnly || !strings.Contains(entry.body, y.root+"/?since=6h") {
		t.Fatalf("the link gives %v, %v:\n%s", given, err, entry.body)
	}
	cookie, page := given.Name+"="+given.Value, y.root+"/incidents/a%2Fb?since=1h"

	for name, request := range map[string][]string{
		"no secret":                  {"GET", "/"},
		"a wrong key":                {"GET", "/?key=" + strings.ToLower(y.key)},
		"an address that was shared": {"GET", page},
		"a wrong cookie":             {"GET", page, "Cookie", cookieName + "=x"},
		"the cookie alone":           {"GET", "/incidents/a", "Cookie", cookie},
		"another site's name":        {"GET", page, "Cookie", cookie, "Host", "other.test:" + link.Port()},
		"the link under that name":   {"GET", link.RequestURI(), "Host", "other.test:" + link.Port()},
		"another site's link":        {"GET", page, "Cookie", cookie, "Sec-Fetch-Site", "cross-site"},
		"another port's page":        {"GET", page, "Cookie", cookie, "Sec-Fetch-Site", "same-site"},
		"another port's form":        {"POST", y.root + "/sign-out", "Cookie", cookie, "Origin", "http://127.0.0.1:1"},
	} {
		got := y.ask(t, request[0], request[1], request[2:]...)
		tells := strings.Contains(got.body, y.root) || strings.Contains(got.body, y.key) || got.header.Get("Set-Cookie") != ""
		if got.code != http.StatusForbidden || tells {
			t.Errorf("%s gets %d:\n%s", name, got.code, got.body)
		}
	}
	if got := y.ask(t, "POST", page, "Cookie", cookie); got.code != http.StatusMethodNotAllowed {
		t.Errorf("a write gets %d", got.code)
	}
	if relayed.Load() > 0 {
		t.Fatal("a refused request reached the server")
	}

	got := y.ask(t, "GET", page, "Cookie", cookieName+"=planted; "+cookie, "Sec-Fetch-Site", "same-origin")
	if got.header.Get("Location") != y.root+"/elsewhere" || got.header.Get("Set-Cookie") != "" {
		t.Errorf("the user gets %d with %v", got.code, got.header)
	}
	if got := y.ask(t, "POST", y.root+"/sign-out", "Cookie", cookie, "Origin", "http://"+y.host); !strings.Contains(got.body, "Signed out") {
		t.Fatalf("signing out gets %d:\n%s", got.code, got.body)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestAnAbsentServerIsNamedAsText(t *testing.T) {
	y, _ := serve(t, func(*http.Request) (*http.Response, error) { return nil, errors.New("no ready pod <b>") })
	got := y.ask(t, "GET", y.root+"/", "Cookie", cookieName+"="+y.key)
	if got.code != http.StatusBadGateway || !strings.Contains(got.body, "no ready pod &lt;b&gt;") {
		t.Errorf("got %d:\n%s", got.code, got.body)
	}
}
