package server

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/chromium"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var screenshots = flag.String("screenshots", "", "folder for pictures of the pages")

// openBrowser returns a tab, and fails the test if a page leaves the server or upsets the browser.
func openBrowser(t *testing.T, origin string) context.Context {
	ctx, cancel := context.WithCancel(chromium.Start(t, chromedp.IgnoreCertErrors, chromedp.WindowSize(1300, 900),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")))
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
	check(chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, origin+"/") && e.Request.URL != "data:," {
				complaints = append(complaints, "request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" && !strings.Contains(e.Entry.Text, "status of 401") {
				complaints = append(complaints, e.Entry.Text)
			}
		case *runtime.EventExceptionThrown, *page.EventJavascriptDialogOpening:
			complaints = append(complaints, fmt.Sprintf("%T", e))
		}
	}))
	return ctx
}

func TestPagesInABrowser(t *testing.T) {
	o := analysing(config{TokenFile: tokenFile(t, "on-call read,write")})
	o.AnalysisPeriod = time.Second
	o.analyze = func(*capture.Capture) (*report.Report, *report.Detail) {
		r, d := fixture.Loop()
		r.Window = report.Window{}
		for i := range r.Findings {
			r.Findings[i].Window = report.Window{}
		}
		return r, d
	}
	s, secret, now := start(t, o), token("on-call"), time.Now()
	const markup = `<img src=x onerror=alert(1)>`
	check(upload(s.dial(secret), scraped(now, "shop", "example.com/shop:1.4.0"), scraped(now, "mail", markup+"\u202e"),
		scraped(now, "bank", "example.com/bank:2.0.1", &churnv1.TargetStatus_Scrape{
			Signal: churnv1.TargetStatus_SIGNAL_CPU, Error: "nothing listens on port 6060", Advice: "start the operator with `--pprof-bind-address` `" + markup + "`",
		})))
	found, _ := fixture.Loop()
	s.awaitIncidents(secret, len(found.Findings))

	origin := "https://" + s.address
	tab := openBrowser(t, origin)
	load := func(wantStatus int64, steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		if got := must(chromedp.RunResponse(tab, steps...)).Status; got != wantStatus {
			t.Fatalf("status %d, want %d", got, wantStatus)
		}
	}
	shows := func(picture string, texts ...string) {
		t.Helper()
		got := must(chromedp.Run(tab, chromedp.Evaluate[string]("document.body.innerText")))
		for _, text := range texts {
			if !strings.Contains(got, text) {
				t.Errorf("the %s page lacks %q:\n%s", picture, text, got)
			}
		}
		if *screenshots != "" {
			check(os.WriteFile(filepath.Join(*screenshots, picture+".png"), must(chromedp.Run(tab, chromedp.FullScreenshot(100))), 0o600))
		}
	}
	click := func(selector string) chromedp.Action[chromedp.Void] { return chromedp.Click(chromedp.CSS(selector)) }
	typeToken := func(text string) { check(chromedp.Do(tab, chromedp.SendKeys(chromedp.CSS("#token"), text))) }

	load(401, chromedp.Navigate(origin))
	typeToken("wrong")
	load(401, click("button"))
	shows("sign-in", "the token is unknown")
	typeToken(secret)
	load(200, click("button"))
	shows("overview", "open incident", found.Findings[0].Cause, "Deployment/bank-operator", "with --pprof-bind-address "+markup, markup+`\u202e`)
	load(200, click("#incidents a"))
	shows("report", found.Findings[0].Objects[0].Name)
	load(200, chromedp.Navigate(origin))
	load(200, click("#operators a"))
	load(200, chromedp.Navigate(origin))
	load(401, click("header button"))
}
