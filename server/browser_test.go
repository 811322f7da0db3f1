package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/chromium"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// e2e/pages has the pages of one real cluster. These are what it cannot make: hostile names, a fleet,
// and operators whose rates do not depend on how busy the machine is.
func TestPagesInABrowser(t *testing.T) {
	v := chromium.Visit(t, "127.0.0.1")

	t.Run("text stays text", func(t *testing.T) {
		const markup = `<img src=x onerror=alert(1)>`
		s, v, now := start(t, analysing(config{Insecure: true})), v.For(t), time.Now()
		hostile := scraped(now, "shop", markup+"\u202e", &churnv1.TargetStatus_Scrape{
			Signal: churnv1.TargetStatus_SIGNAL_CPU, Error: markup, Advice: "start the operator with `" + markup + "`",
		})
		hostile.Target.Workload += markup + "&cluster=x#" + strings.Repeat("long", 40)
		check(upload(s.dial(""), append(changing(now, "shop", markup), hostile)...))
		s.awaitIncidents("", 1)

		v.Open(200, "http://"+s.address+"/sign-in")
		v.SeesNo("header", "Sign out", "anonymous")
		v.Sees("#operators", markup+`\u202e`)
		v.Fits("hostile-overview")
		v.Follow(200, "#incidents a", "field-fight")
		v.Sees("main > .lead", markup+" flips")
		v.Fits("hostile-incident")
		v.Follow(200, "h1 a", "")
		v.Sees("h1", hostile.GetTarget().GetWorkload())
		v.Sees(".notice", "start the operator with "+markup)
		v.Fits("hostile-operator")
		v.Follow(200, "header a", "Rankings")
		v.Sees("#objects", markup)
	})

	t.Run("a page leads with what was asked for", func(t *testing.T) {
		s, v := start(t, config{Insecure: true, AnalysisPeriod: 200 * time.Millisecond}), v.For(t)
		check(upload(s.dial(""), neighbours(t)...))
		byCause := map[string]string{}
		for _, in := range s.awaitIncidents("", 3) {
			byCause[in.GetCause()] = "http://" + s.address + "/incidents/" + in.GetFingerprint()
		}
		v.Open(200, byCause["webhook-load"])
		v.Sees("h1", "webhook-load in Deployment/hook")
		v.Sees("#evidence h2.further", "Finding 2: noop-writes")
		v.SeesNo("main", "self-changing-value", "ops/looper", "ops/quiet")
		v.Fits("result")
		v.Follow(200, "#facts a", "noop-writes")
		v.Sees("#facts", "Leads to webhook-load")

		operator := "http://" + s.address + "/operator?namespace=ops&workload=Deployment/"
		v.Open(200, operator+"hook")
		v.Sees("#answer .verdict", "unhealthy Deployment/hook has webhook-load")
		v.Sees("#finding-1 h2", "webhook-load")
		v.Open(200, operator+"quiet")
		v.Sees("#answer .verdict", "healthy No loop")
		v.SeesNo("main", "unhealthy", "Gadget")
		v.Fits("healthy")
		v.Open(200, operator+"twin")
		v.Sees("#answer .verdict", "No fault was traced to Deployment/twin")
	})

	t.Run("a fleet", func(t *testing.T) {
		o := analysing(config{Insecure: true})
		o.analyze = func(c *capture.Capture) (*report.Report, *report.Detail) {
			r, d := blameChanges(c)
			for i := range r.Findings {
				r.Findings[i].RootCause = fixture.Stack("shop.(*Reconciler).Reconcile:55 shop.save:90")
			}
			return r, d
		}
		s, v, now := start(t, o), v.For(t), time.Now()
		for cluster, version := range map[string]string{"east": "1.4.0", "west": "1.4.0", "north": "1.3.0"} {
			records := []*churnv1.Record{scraped(now, "shop", "example.com/shop:"+version)}
			if version == "1.4.0" {
				records = append(records, changing(now, "shop", "basket-"+cluster)...)
			}
			check(upload(s.dial(""), in(cluster, records...)...))
		}
		s.awaitIncidents("", 2)

		v.Open(200, "http://"+s.address)
		v.Sees(".fault summary", "2 open", "field-fight in shop, in 2 clusters, since 1.4.0")
		v.Click(".fault summary", "")
		v.Sees(".fault", "basket-east", "basket-west")
		v.Fits("fleet")

		v.Do(chromedp.SetValue(chromedp.CSS("#clusters select"), "west"))
		v.Follow(200, "#clusters button", "")
		v.Sees("#incidents", "basket-west")
		v.SeesNo("section", "east", "north")
		v.Follow(200, "header a", "Rankings")
		v.Sees("#objects", "basket-west")
		v.SeesNo("section", "east")

		// Without a cluster, the address fits three operators.
		v.Open(200, "http://"+s.address+"/operator?namespace=shop&workload=Deployment/shop-operator")
		v.Follow(200, "#operators a[href*='operator?cluster=north']", "")
		v.Sees(".standing", "shop:1.3.0")
		v.Open(404, "http://"+s.address+"/incidents/f0shopeast?cluster=west")
	})
}

// neighbours are an operator whose needless writes load a webhook, one in a loop, a quiet one,
// and a twin that has the name and the rates of the one in the loop.
func neighbours(t *testing.T) []*churnv1.Record {
	w := sim.New(t)
	w.Start = time.Now().Add(-time.Minute)
	writer := w.Pod("writer", "writer", 0.1).Reconciles("widget", "requeue_after", 1, 0.3).Requests("PUT", "200", 30).Burns(sim.Reconcile(10), 0.05)
	hook := w.Pod("hook", "hook", 0.36).Rate("controller_runtime_webhook_requests_total", 30, "webhook", "/validate").
		Burns("net/http.(*conn).serve:1 example.com/hook.Handle:12", 0.3)
	w.Every(30, func(_ int, at float64) {
		writer.Call(at, sim.Reconcile(30)+sim.Update)
		hook.Log(at, churnv1.LogLine_KIND_ADMISSION, "Widget/a", "").User = writer.User()
	})
	looper := w.Pod("looper", "manager", 0.9).Reconciles("gadget", "success", 10, 0.9).Requests("PUT", "200", 10)
	twin := w.Pod("twin", "manager", 0.01).Reconciles("thing", "success", 10, 0.9).Requests("PUT", "200", 10)
	w.Every(10, func(_ int, at float64) {
		w.Write(at, "Gadget/g", "manager", sim.Fields{"status.at": w.Now(at)})
		looper.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
	})
	w.Pod("quiet", "quiet", 0.001).Reconciles("report", "success", 0, 0)
	return slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool {
		// An agent gives every record a time.
		if r.GetTimeUnixNano() == 0 {
			r.TimeUnixNano = w.Nanos(0)
		}
		return r.GetTarget() == twin.Target && r.GetTrace() != nil
	})
}
