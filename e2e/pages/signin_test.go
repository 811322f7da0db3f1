//go:build linux

package pages

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/internal/testutil/chromium"
)

func signIn(v *chromium.Visitor, status int64, token string) {
	v.Do(chromedp.SendKeys(chromedp.CSS("#token"), token))
	v.Follow(status, "main button", "Sign in")
}

func signOut(v *chromium.Visitor, status int64) { v.Follow(status, "header button", "Sign out") }

func (w *world) serverToken(_ *testing.T, v *chromium.Visitor) {
	v.Open(401, w.origin+"/?since=6h")
	signIn(v, 401, "wrong")
	v.Sees("main", "The token is unknown")
	v.Fits("sign-in")
	signIn(v, 200, onCallToken)
	v.Sees(".period [aria-current]", "6h")
	w.tour(v, "on-call")
}

func (w *world) clusterToken(_ *testing.T, v *chromium.Visitor) {
	v.Open(200, w.incidentPage(w.loop))
	signOut(v, 401)
	v.Open(200, w.origin+"/sign-in")
	// Typing it key by key would take seconds.
	v.Do(chromedp.SetValue(chromedp.CSS("#token"), w.readerToken))
	v.Follow(200, "main button", "Sign in")
	w.tour(v, "system:serviceaccount:default:reader")
	signOut(v, 401)
}

func (w *world) tenant(_ *testing.T, v *chromium.Visitor) {
	v.Open(401, w.origin)
	signIn(v, 200, tenantToken)
	v.SeesNo("main", shop, calm, mute)
	v.Follow(200, "#incidents a", w.hidden.GetCause())
	v.Sees("#figures", "confidence")
	v.Sees("#evidence", "outside the namespaces that you may read")
	v.SeesNo("main", "inconclusive", "healthy", shop)
	v.Fits("tenant")
	v.Follow(200, "h1 a", operator)
	v.Sees(".standing", w.hidden.GetCause())
	v.Follow(200, "header a", "Rankings")
	v.SeesNo("main", shop, calm, "Fleet")
	v.Open(403, w.operatorPage(shop, operator))
	v.Sees("main", "Not allowed", "Another token")
	v.Open(404, w.incidentPage(w.loop))
}

// certificate gives a browser the client's certificate, and has it choose that without asking.
func (w *world) certificate(t *testing.T) {
	store := "sql:" + filepath.Dir(w.write(t, ".pki/nssdb/.keep", ""))
	w.run(t, "", "openssl", "pkcs12", "-export", "-in", "client.crt", "-inkey", "client.key", "-out", "client.p12", "-passout", "pass:")
	w.run(t, "", "certutil", "-N", "-d", store, "--empty-password")
	w.run(t, "", "pk12util", "-i", "client.p12", "-d", store, "-W", "")
	w.write(t, "profile/Default/Preferences", fmt.Sprintf(
		`{"profile": {"content_settings": {"exceptions": {"auto_select_certificate": {"%s,*": {"setting": {"filters": [{}]}}}}}}}`, w.origin))
	v := chromium.Visit(t, w.server.IP, chromedp.Env("HOME="+w.dir), chromedp.UserDataDir(filepath.Join(w.dir, "profile")))
	v.Open(200, w.origin)
	w.tour(v, "card-holder")
	v.SeesNo("header", "Sign out")
}

// launchUI returns the link that churnctl ui prints, and a function that waits for its end.
func (w *world) launchUI(t *testing.T, args ...string) (link *url.URL, wait func() error) {
	cmd := w.command(t, w.kubeconfig, w.Bin+"/churnctl", append([]string{"ui"}, args...)...)
	var messages strings.Builder
	cmd.Stderr = &messages
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("churnctl ui ended with %v:\n%s", cmd.Wait(), &messages)
	}
	link, err = url.Parse(strings.TrimSpace(line))
	must(t, err)
	return link, cmd.Wait
}

func (w *world) ui(t *testing.T) {
	v := chromium.Visit(t, "127.0.0.1")
	arrive := func(t *testing.T, v *chromium.Visitor, address string) {
		v.Do(chromedp.Navigate(address), chromedp.WaitVisible(chromedp.CSS("header.site")))
		testutil.Retry(t, func() error {
			if state := v.Value("document.readyState"); state != "complete" {
				return fmt.Errorf("the page is %s", state)
			}
			return nil
		})
	}

	t.Run("through the kubeconfig", func(t *testing.T) {
		v := v.For(t)
		w.write(t, "xdg-open", "#!/bin/sh\nprintf %s \"$*\" >opening && mv opening opened\n")
		link, wait := w.launchUI(t)
		var launcher []byte
		testutil.Retry(t, func() (err error) { launcher, err = os.ReadFile(filepath.Join(w.dir, "opened")); return err })
		file, err := os.Stat(strings.TrimPrefix(string(launcher), "file://"))
		if must(t, err); file.Mode().Perm() != 0o600 || strings.Contains(string(launcher), link.Query().Get("key")) {
			t.Errorf("the browser is started on %s, with mode %s", launcher, file.Mode())
		}
		arrive(t, v, string(launcher))
		w.tour(v, "system:serviceaccount:default:reader")
		home := v.Value("location")

		// Another user's server on loopback gets no cookie, and its links lead nowhere.
		var cookies atomic.Int64
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			cookies.Add(int64(len(r.Cookies())))
			fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,"><a href="%s">pages</a>`, home)
		}))
		defer other.Close()
		v.Open(200, other.URL)
		if v.Follow(403, "a", "pages"); cookies.Load() > 0 {
			t.Error("another port got a cookie")
		}
		resp, err := http.Get(home)
		if must(t, err); resp.Body.Close() != nil || resp.StatusCode != http.StatusForbidden {
			t.Errorf("whoever knows the address gets %s", resp.Status)
		}

		v.Open(404, home+"no/such/page")
		signOut(v, 200)
		v.Sees("h1", "Signed out")
		must(t, wait())
		if _, err := os.Stat(strings.TrimPrefix(string(launcher), "file://")); err == nil {
			t.Error("the file with the link is still there")
		}
	})
	for caller, credential := range map[string][]string{
		"on-call":     {"--server-token-file", "on-call.token"},
		"card-holder": {"--server-cert-file", "client.crt", "--server-key-file", "client.key"},
	} {
		t.Run(credential[0], func(t *testing.T) {
			v := v.For(t)
			link, wait := w.launchUI(t, append(credential, "--no-browser", "-n", shop, "deploy/lab-operator", "--since", "2h",
				"--server", w.server.Address(7443), "--server-name", "localhost", "--server-ca-file", "ca.crt")...)
			arrive(t, v, link.String())
			v.Sees(".caller", caller)
			v.Sees("#answer .verdict", w.loop.GetCause())
			signOut(v, 200)
			must(t, wait())
		})
	}
}
