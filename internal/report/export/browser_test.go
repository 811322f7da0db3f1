package export

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/churnctl/churnctl/internal/testutil/chromium"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
)

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	return chromium.Start(t, chromedp.WindowSize(1300, 2400), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
}

// tab is an open export. Its test fails on any request, dialog or console message.
type tab struct {
	*testing.T
	ctx context.Context // It is chromedp's handle on the tab.
}

func open(browser context.Context, t *testing.T, format Format, content string, scripts bool) tab {
	t.Helper()
	file := filepath.Join(t.TempDir(), "export"+string(format))
	must(0, os.WriteFile(file, []byte(content), 0o600))
	ctx, cancel := chromedp.NewContext(browser)
	var mu sync.Mutex
	var complaints []string
	must(0, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != "file://"+file && e.Request.URL != "data:," {
				complaints = append(complaints, "request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			complaints = append(complaints, e.Entry.Text)
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, fmt.Sprint(e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled, *page.EventJavascriptDialogOpening:
			complaints = append(complaints, fmt.Sprintf("%T", e))
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		if len(complaints) > 0 {
			t.Errorf("the browser reports %q", complaints)
		}
	})
	must(chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !scripts}))
	opened := tab{t, ctx}
	opened.do(chromedp.Navigate("file://" + file))
	return opened
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b tab) value(expression string) string {
	b.Helper()
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.Fatal(expression, err)
	}
	return got
}

func (b tab) expect(expression, want string) {
	b.Helper()
	if got := b.value(expression); got != want {
		b.Errorf("%s = %q, want %q", expression, got, want)
	}
}

func (b tab) click(element string) {
	b.Helper()
	var x, y float64
	must(fmt.Sscan(b.value(`((e) => { e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect();
		return (r.x + r.width/2) + " " + (r.y + r.height/2) })(`+element+`)`), &x, &y))
	b.do(chromedp.MouseClickXY(x, y))
}

func (b tab) prefer(scheme string) {
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
}

// Expressions for the page.
const (
	status    = `document.querySelector("output").textContent`
	listParts = `[...document.querySelectorAll(".graph > g")].find((g) => g.querySelector("title")?.textContent.includes("listParts")).querySelector("rect")`
	itsWidth  = `Math.round(` + listParts + `.getAttribute("width"))`
	paper     = `getComputedStyle(document.querySelector(".paper")).fill`
	picture   = `[...document.querySelectorAll(".graph > g")].map((g) => [g.classList[0], g.querySelector("text")?.textContent,
		Math.round(g.getBBox().y)]).join(" | ") + document.querySelector(".flame").getAttribute("height")`
)

// lit lists the functions of the frames that have a class.
func lit(class string) string {
	return `[...document.querySelectorAll(".graph .` + class + ` title")].map((e) => e.textContent.split("/").pop()).sort()`
}

func TestBrowser(t *testing.T) {
	browser := startBrowser(t)
	loop, healthy := side(fixture.Loop()), side(fixture.Healthy())
	for _, format := range []Format{SVG, HTML} {
		file := exported(format, loop, Options{})
		run := func(name string, test func(*testing.T)) { t.Run(string(format[1:])+"/"+name, test) }

		run("zoom and search", func(t *testing.T) {
			b := open(browser, t, format, file, true)
			b.expect(itsWidth, "739")
			b.click(listParts)
			b.expect(itsWidth, "1055")
			b.click(`document.querySelector(".bar button:not(.next)")`)
			b.expect(itsWidth, "739")

			b.do(chromedp.KeyEvent("/JSON."))
			b.expect(`document.querySelectorAll(".match").length`, "2")
			b.expect(status, "Matched 0.12 cores, 24.0%")
			b.do(chromedp.KeyEvent(kb.Escape))
			b.expect(`document.querySelectorAll(".match").length`, "0")

			b.do(chromedp.KeyEvent(kb.Tab + strings.Repeat(kb.ArrowDown, 5) + kb.ArrowRight + kb.Enter))
			b.expect(status, "0.35 cores, 70.0%: example.com/shop.listParts")
			b.expect(itsWidth, "1055")

			b.prefer("light")
			b.expect(paper, "rgb(255, 255, 255)")
			b.prefer("dark")
			b.expect(paper, "rgb(13, 17, 23)")
		})
		run("search leads to hidden frames", func(t *testing.T) {
			r, d := fixture.Loop()
			fixture.Add(d, 0, "widget", "shop.(*Reconciler).Reconcile:40 shop.sliver:1", 0.0001)
			fixture.Add(d, 0, "widget", "shop.(*Reconciler).Reconcile:40 "+strings.Repeat("shop.descend:1 ", 40)+"shop.deepSliver:1", 0.05)
			b := open(browser, t, format, exported(format, side(r, d), Options{}), true)
			b.click(`document.querySelector(".bar input")`)
			b.do(chromedp.KeyEvent("sliver"))
			b.expect(lit("match")+" + '|' + "+lit("leads"), "|shop.(*Reconciler).Reconcile,shop.descend")
			b.expect(status+`.includes("2 of 2")`, "true")
			b.do(chromedp.KeyEvent(kb.Enter))
			b.expect(lit("match"), "shop.deepSliver")
			b.click(`document.querySelector(".bar .next")`)
			b.expect(lit("match"), "shop.sliver")
		})
		run("phone", func(t *testing.T) {
			b := open(browser, t, format, file, true)
			b.do(chromedp.EmulateViewport(375, 800), chromedp.WaitVisible(chromedp.CSS(".captions")))
			b.expect(`[...document.querySelectorAll(".flame, .graph rect, .bar > *, .captions span")].
				filter((e) => e.getBoundingClientRect().right > 375 || e.getBoundingClientRect().width === 0).length`, "0")
			b.expect(`document.querySelector(".captions").textContent.includes("shop.save")`, "true")
			b.expect(`document.querySelector(".bar").getBoundingClientRect().bottom <= document.querySelector(".graph").getBoundingClientRect().top`, "true")
			b.click(listParts)
			b.expect(status, "0.35 cores, 70.0%: example.com/shop.listParts")
		})
		run("same picture without scripts", func(t *testing.T) {
			still := open(browser, t, format, file, false)
			still.expect(`document.querySelector("input")`, "null")
			still.expect(`document.querySelectorAll(".graph .pin").length`, "3")
			want := still.value(picture)
			open(browser, t, format, file, true).expect(picture, want)
		})
		run("hostile names", func(t *testing.T) {
			b := open(browser, t, format, exported(format, hostile(), Options{}), true)
			b.click(listParts)
			b.expect(status+`.includes("<img src=x onerror=alert(1)>")`, "true")
			b.expect(`document.querySelectorAll("img, [onerror]").length + " " + document.querySelectorAll("script").length`, "0 1")
		})
		run("comparison", func(t *testing.T) {
			b := open(browser, t, format, compared(format, hostile(), healthy), true)
			b.click(listParts)
			b.expect(listParts+`.parentNode.classList[0]`, "shrank3")
			b.expect(status+`.split(":")[0]`, "0.35 → 0 cores")
			b.expect(`document.querySelectorAll("img, [onerror]").length`, "0")
		})
	}
}
