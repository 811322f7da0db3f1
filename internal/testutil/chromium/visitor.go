package chromium

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// Visitor uses a server's pages as a person does. Its test fails if a page asks
// anything of another host, opens a dialog, or makes the browser report an error.
type Visitor struct {
	t   testing.TB
	tab context.Context // It is chromedp's handle on the tab.
}

// The widths of the screens that every page must fit.
const desktop, phone = 1280, 375

// Visit starts a browser that can reach only one host, and takes any certificate of it.
func Visit(t testing.TB, host string, more ...chromedp.ExecAllocatorOption) *Visitor {
	t.Helper()
	more = append(more, chromedp.IgnoreCertErrors, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+host))
	tab, cancel := context.WithCancel(Start(t, more...))
	var mu sync.Mutex
	var complaints []string
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		if len(complaints) > 0 {
			t.Errorf("the browser reports %q", complaints)
		}
	})
	v := &Visitor{t, tab}
	v.check(chromedp.Listen(tab, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if to, err := url.Parse(e.Request.URL); err != nil || !slices.Contains([]string{"", host}, to.Hostname()) {
				complaints = append(complaints, "request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			// Load checks a page's status.
			if e.Entry.Level == "error" && !strings.Contains(e.Entry.Text, "status of 40") {
				complaints = append(complaints, e.Entry.Text)
			}
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, fmt.Sprint(e.ExceptionDetails.Exception))
		case *page.EventJavascriptDialogOpening:
			complaints = append(complaints, "a dialog: "+e.Message)
		}
	}))
	v.Do(chromedp.EmulateViewport(desktop, 900))
	return v
}

// For returns the same visitor, reporting to a subtest.
func (v *Visitor) For(t testing.TB) *Visitor { return &Visitor{t, v.tab} }

func (v *Visitor) check(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

// Do takes steps that stay on the page.
func (v *Visitor) Do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	v.check(chromedp.Do(v.tab, steps...))
}

// Load takes steps that lead to a page with that status.
func (v *Visitor) Load(status int64, steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	response, err := chromedp.RunResponse(v.tab, steps...)
	if v.check(err); response.Status != status {
		v.t.Fatalf("%s has status %d, want %d:\n%s", response.URL, response.Status, status, v.Text("body"))
	}
}

// Open types an address.
func (v *Visitor) Open(status int64, address string) {
	v.t.Helper()
	v.Load(status, chromedp.Navigate(address))
}

// Follow clicks the first element that a selector matches, and that shows a text.
func (v *Visitor) Follow(status int64, selector, text string) {
	v.t.Helper()
	x, y := v.point(selector, text, 0.5)
	v.Load(status, chromedp.MouseClickXY(x, y))
}

// Click is Follow for an element that leads nowhere.
func (v *Visitor) Click(selector, text string) {
	v.t.Helper()
	v.Do(chromedp.MouseClickXY(v.point(selector, text, 0.5)))
}

// Drag draws the mouse across an element, between two shares of its width, which leads to a page.
func (v *Visitor) Drag(selector string, from, to float64) {
	v.t.Helper()
	start, y := v.point(selector, "", from)
	end, _ := v.point(selector, "", to)
	left := []chromedp.MouseOption{chromedp.ButtonLeft, chromedp.ClickCount(1)}
	v.Load(200, chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, start, y, left...),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, end, y, left...),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, end, y, left...))
}

func (v *Visitor) point(selector, text string, across float64) (x, y float64) {
	v.t.Helper()
	at := v.Value(fmt.Sprintf(`((e) => {
		e?.scrollIntoView({block: "center"});
		const r = e?.getClientRects()[0];
		return r ? (r.x + %g*r.width) + " " + (r.y + r.height/2) : "";
	})([...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q)))`, across, selector, text))
	if _, err := fmt.Sscan(at, &x, &y); err != nil {
		v.t.Fatalf("no %s shows %q on %s:\n%s", selector, text, v.Value("location"), v.Text("body"))
	}
	return x, y
}

// Value returns an expression's value as text.
func (v *Visitor) Value(expression string) string {
	v.t.Helper()
	value, err := chromedp.Run(v.tab, chromedp.Evaluate[string]("String("+expression+")"))
	v.check(err)
	return value
}

// Text returns what all the elements that a selector matches show, with runs of space made one.
func (v *Visitor) Text(selector string) string {
	v.t.Helper()
	text := v.Value(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText ?? e.textContent).join(" ")`, selector))
	return strings.Join(strings.Fields(text), " ")
}

// Sees wants each of some texts among those elements.
func (v *Visitor) Sees(selector string, texts ...string) {
	v.t.Helper()
	shown := v.Text(selector)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			v.t.Errorf("%s of %s lacks %q:\n%s", selector, v.Value("location"), text, shown)
		}
	}
}

// SeesNo wants none of them.
func (v *Visitor) SeesNo(selector string, texts ...string) {
	v.t.Helper()
	shown := v.Text(selector)
	for _, text := range texts {
		if strings.Contains(shown, text) {
			v.t.Errorf("%s of %s has %q:\n%s", selector, v.Value("location"), text, shown)
		}
	}
}

// Fits wants nothing of the page beyond the edge of a phone or a desktop, but inside what scrolls by itself.
// If $SCREENSHOTS names a folder, it leaves a picture of each there.
func (v *Visitor) Fits(picture string) {
	v.t.Helper()
	for _, width := range []int64{phone, desktop} {
		// A resize reaches scripts with the next frame.
		v.Do(chromedp.EmulateViewport(width, 900))
		_, err := chromedp.Run(v.tab, chromedp.Evaluate[bool](`new Promise((done) => requestAnimationFrame(() => done(true)))`,
			func(p *runtime.EvaluateParams) { p.AwaitPromise = new(true) }))
		v.check(err)
		if wide := v.Value(`Math.max(document.documentElement.scrollWidth,
			...[...document.querySelectorAll(".flame")].map((e) => e.getBoundingClientRect().right)) > innerWidth`); wide != "false" {
			v.t.Errorf("%s is wider than %d pixels", v.Value("location"), width)
		}
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			png, err := chromedp.Run(v.tab, chromedp.FullScreenshot(100))
			v.check(err)
			v.check(os.WriteFile(filepath.Join(dir, fmt.Sprint(picture, "-", width, ".png")), png, 0o600))
		}
	}
}
