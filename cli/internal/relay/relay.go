// Package relay serves a server's pages on loopback, with the user's credential added.
//
// Any local user can connect to loopback, and any site can make a browser do so.
// So a request must show two secrets: a cookie, and the path below which the pages
// lie. A cookie alone would not do, since it goes to every port of its host: its path
// keeps it from another user's server. A path alone would not do, since people share
// addresses. The link that [Relay.Link] returns hands out both.
package relay

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/client/protocol"
)

const cookieName = "churnctl-ui"

// Relay is a listener on loopback, and the secrets that open it.
type Relay struct {
	listener net.Listener
	// host is the only Host that is answered.
	host string
	key  string
	// root is "/SECRET", and start the first page below it.
	root, start string
	pages       http.Handler
	signOut     context.CancelFunc
}

// Listen takes a port, or any free one for 0. start is the first page, such as "/?since=6h".
func Listen(port int, server http.RoundTripper, start string) (*Relay, error) {
	listener, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	y := &Relay{listener: listener, host: listener.Addr().String(), key: rand.Text(), root: "/" + strings.ToLower(rand.Text()), start: start}
	y.pages = http.StripPrefix(y.root, &httputil.ReverseProxy{
		Transport: server,
		Rewrite: func(r *httputil.ProxyRequest) {
			// The browser's cookies are those of every program on loopback.
			r.Out.Header = http.Header{protocol.UIHeader: {"1"}}
		},
		ModifyResponse: func(r *http.Response) error {
			r.Header.Del("Set-Cookie")
			r.Header.Del("Referrer-Policy")
			if location := r.Header.Get("Location"); location != "" {
				r.Header.Set("Location", y.root+"/"+strings.TrimPrefix(location, "/"))
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			notice{Title: "The server cannot be reached", Text: err.Error() + ". Reload this page to try again."}.send(w, http.StatusBadGateway)
		},
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	})
	return y, nil
}

// Link signs a browser in. It is a secret, and must be in no process's arguments.
func (y *Relay) Link() string { return "http://" + y.host + "/?key=" + y.key }

// Serve returns nil once ctx ends or the user signs out.
func (y *Relay) Serve(ctx context.Context) error {
	ctx, y.signOut = context.WithCancel(ctx)
	defer y.signOut()
	server := &http.Server{Handler: y, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(y.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (y *Relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Referrer-Policy", "same-origin")
	// Another Host is another site's name that was pointed at loopback.
	ownHost := r.Host == y.host
	switch {
	case ownHost && r.URL.Path == "/" && same(r.URL.Query().Get("key"), y.key):
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: y.key, Path: y.root + "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
		// After a redirect, the request would still count as one from wherever the link was.
		notice{Title: "Signed in", Next: y.root + y.start}.send(w, http.StatusOK)
	case !ownHost || !y.fromOwnPage(r) || !y.signedIn(r):
		notice{Title: "Not signed in", Text: "Open the link that churnctl ui printed in your terminal."}.send(w, http.StatusForbidden)
	case r.Method == http.MethodPost && r.URL.Path == y.root+"/sign-out":
		http.SetCookie(w, &http.Cookie{Name: cookieName, Path: y.root + "/", MaxAge: -1})
		notice{Title: "Signed out", Text: "churnctl ui has ended. Run it again to sign in."}.send(w, http.StatusOK)
		y.signOut()
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		notice{Title: "Not allowed", Text: "churnctl ui only reads."}.send(w, http.StatusMethodNotAllowed)
	default:
		y.pages.ServeHTTP(w, r)
	}
}

// fromOwnPage refuses another port of loopback too, which to a cookie is the same site.
func (y *Relay) fromOwnPage(r *http.Request) bool {
	return slices.Contains([]string{"", "none", "same-origin"}, r.Header.Get("Sec-Fetch-Site")) &&
		slices.Contains([]string{"", "http://" + y.host}, r.Header.Get("Origin"))
}

func (y *Relay) signedIn(r *http.Request) bool {
	root, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	// A server on another port can set a cookie of the same name.
	hasKey := slices.ContainsFunc(r.CookiesNamed(cookieName), func(c *http.Cookie) bool { return same(c.Value, y.key) })
	return hasKey && same("/"+root, y.root)
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
