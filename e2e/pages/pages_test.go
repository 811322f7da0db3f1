//go:build linux

package pages

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/internal/testutil/chromium"
	"github.com/churnctl/churnctl/lab/scenario"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestPages(t *testing.T) {
	w := start(t)
	v := chromium.Visit(t, w.server.IP)
	for _, step := range []struct {
		name string
		take func(*testing.T, *chromium.Visitor)
	}{
		{"a token of the server's", w.serverToken},
		{"an incident", w.incident},
		{"spans", w.spans},
		{"operators without an incident", w.innocents},
		{"a new image", w.newImage},
		{"the overview and its period", w.overview},
		{"wrong addresses", w.wrongAddresses},
		{"a token of the cluster's", w.clusterToken},
		{"a reader of one namespace", w.tenant},
	} {
		t.Run(step.name, func(t *testing.T) { step.take(t, v.For(t)) })
	}
	t.Run("analyze --incident", w.analyzeIncident)
	t.Run("a client certificate", w.certificate)
	t.Run("churnctl ui", w.ui)
}

// tour starts at the overview, and reaches every kind of page by its links.
func (w *world) tour(v *chromium.Visitor, caller string) {
	v.Sees(".caller", caller)
	v.Sees("#operators", shop, fleet, calm, mute)
	v.Follow(200, fmt.Sprintf("#incidents a[href*='%s']", w.loop.GetFingerprint()), "")
	v.Sees("#evidence", "Fix", "Reset zoom")
	v.Follow(200, "h1 a", operator)
	v.Sees("#answer .verdict", "unhealthy", w.loop.GetCause())
	v.Follow(200, "header a", "Rankings")
	v.Sees("#clients", "manager")
	v.Sees("#objects", "App shop/shop", "Fleet fleet")
	v.Follow(200, "header a.brand", "")
}

func (w *world) incidentPage(in *churnv1.Incident) string {
	return w.origin + "/incidents/" + in.GetFingerprint()
}

func (w *world) incident(t *testing.T, v *chromium.Visitor) {
	fingerprint := w.loop.GetFingerprint()
	// The figures move with each round, so a row and its page agree only between two rounds.
	testutil.Retry(t, func() error {
		v.Open(200, w.origin)
		row := fmt.Sprintf("#incidents tr:has(a[href*='%s'])", fingerprint)
		cores, confidence := v.Text(row+" .number"), regexp.MustCompile(`\w+ confidence`).FindString(v.Text(row))
		v.Follow(200, row+" a", "")
		if figures := v.Text("#figures"); !strings.Contains(figures, "cores wasted "+cores) || !strings.HasSuffix(figures, strings.Fields(confidence)[0]) {
			return fmt.Errorf("the row has %s cores and %s, and the page %s", cores, confidence, figures)
		}
		return nil
	})
	v.Sees("h1", w.loop.GetCause(), operator)
	v.Sees("main > .lead .badge", "open")
	v.Sees("#facts", "Started "+time.Unix(0, w.loop.GetStartUnixNano()).UTC().Format("2 Jan"), "Last seen", "Ended not yet", "Silence none")
	v.SeesNo("#evidence", "turn pprof on", calm+"/", mute+"/", fleet+"/")
	v.Sees("#history .lane", w.loop.GetCause())

	_, err := w.incidents.Silence(t.Context(), &churnv1.SilenceRequest{Fingerprint: fingerprint, DurationNano: int64(time.Hour), Reason: "<b>known</b>"})
	must(t, err)
	v.Open(200, w.incidentPage(w.loop))
	v.Sees("#facts", "by on-call: <b>known</b>")
	v.Fits("incident")
	v.Follow(200, "#history a", "Analyse")
	v.Sees("#answer .verdict", "unhealthy")
}

// Both incidents have the same evidence, with both loops in it.
func (w *world) analyzeIncident(t *testing.T) {
	for in, other := range map[*churnv1.Incident]string{w.loop: fleet, w.hidden: shop} {
		out := w.run(t, w.kubeconfig, w.Bin+"/churnctl", "analyze", "--incident", in.GetFingerprint()[:8])
		leads := strings.Contains(out, "It is open") && strings.Contains(out, "Unhealthy: "+in.GetNamespace()+"/")
		if !leads || strings.Contains(out, other+"/"+scenario.Operator) || strings.Contains(out, mute) {
			t.Errorf("analyze --incident prints for the one in %s:\n%s", in.GetNamespace(), out)
		}
	}
}

// parameter returns a time in the page's address, or zero.
func parameter(t *testing.T, v *chromium.Visitor, name string) time.Time {
	address, err := url.Parse(v.Value("location"))
	must(t, err)
	at, _, err := protocol.ParsePeriod(address.Query().Get(name), "", time.Now().UTC())
	must(t, err)
	return at
}

func (w *world) spans(t *testing.T, v *chromium.Visitor) {
	until := time.Now().UTC().Truncate(time.Second)
	since := until.Add(-history)
	v.Open(200, w.operatorPage(shop, operator)+"&since="+since.Format(time.RFC3339)+"&until="+until.Format(time.RFC3339))
	v.SeesNo(".charts", "no data")

	v.Drag(".cpu .plot", 0.995, 0.5)
	from, to := parameter(t, v, "from"), parameter(t, v, "to")
	if from.Sub(since.Add(history/2)).Abs() > time.Second || !to.Equal(until) || !parameter(t, v, "other-from").IsZero() {
		t.Errorf("dragging over the second half of %s to %s leads to %s", since, until, v.Value("location"))
	}
	v.Sees("#answer", "Report of", from.Format(time.TimeOnly), "unhealthy", w.loop.GetCause(), "Reset zoom")
	v.Fits("span")

	v.Click(".drag label", "compare")
	v.Drag(".changes .plot", 0.005, 0.5)
	if !parameter(t, v, "from").Equal(from) || !parameter(t, v, "other-from").Equal(since) {
		t.Errorf("a second span leads to %s", v.Value("location"))
	}
	v.Sees("#answer", since.Format(time.TimeOnly), "compared with", "Unchanged findings", w.loop.GetCause(), "Reset zoom")
	v.Sees(".cpu .side", "before after")
	v.Fits("comparison")

	v.Follow(200, "#answer a", "Only after")
	v.Follow(200, "#answer a", "Zoom in")
	if !parameter(t, v, "since").Equal(from) {
		t.Errorf("zooming in leads to %s", v.Value("location"))
	}
	v.Open(200, w.operatorPage(shop, operator)+"&since=3h&from=2h&to=1h")
	v.Sees("#answer .verdict", "holds nothing")
}

func (w *world) innocents(_ *testing.T, v *chromium.Visitor) {
	v.Open(200, w.operatorPage(calm, operator))
	v.Sees("#answer", "Report of", calm+"/"+scenario.Operator)
	v.SeesNo("main", w.loop.GetCause(), shop+"/"+scenario.Operator, fleet+"/"+scenario.Operator)
	v.Fits("innocent")

	v.Open(200, w.operatorPage(mute, "Deployment/mute-operator"))
	v.Sees(".standing", "cannot be scraped")
	v.Sees(".notice", "6060", "8080")
	v.SeesNo("main", "healthy", "no incident")
	v.Fits("mute")

	v.Open(404, w.operatorPage(shop, "Deployment/typo"))
	v.Sees("main", `no operator "Deployment/typo"`)
}

func (w *world) newImage(t *testing.T, v *chromium.Visitor) {
	testutil.Retry(t, func() error {
		if v.Open(200, w.operatorPage(calm, operator)); v.Text("#releases a") == "" {
			return errors.New(v.Text("main"))
		}
		return nil
	})
	v.Sees("#releases", "lab-operator:v1.0.0 → lab-operator:v1.1.0")
	v.Sees(".cpu .release", "lab-operator:v1.1.0")
	v.Follow(200, "#releases a", "Compare")
	v.Sees("#answer .columns .card:first-child", "v1.0.0")
	v.Sees("#answer .columns .card:last-child", "v1.1.0")
}

func (w *world) overview(_ *testing.T, v *chromium.Visitor) {
	v.Open(200, w.origin)
	v.Sees("h1", "open incidents", "1 operator cannot be scraped")
	v.Sees("#incidents", "silenced")
	row := func(namespace string) string { return "#operators tr:has(a[href$='namespace=" + namespace + "'])" }
	v.Sees(row(mute), "cannot be scraped", "mute-operator@sha256:9f2c41d09f2c ")
	v.SeesNo(row(mute), "no incident")
	v.SeesNo(row(calm), w.loop.GetCause(), "cannot be scraped")
	v.Sees(row(calm)+" .release", "v1.1.0")
	v.Sees(row(fleet)+" .episode", w.hidden.GetCause())
	v.SeesNo(row(fleet), "no data")
	v.Fits("overview")

	// The period and the namespace go along to the other pages.
	v.Follow(200, ".period a", "6h")
	v.Follow(200, "#operators small a", shop)
	v.SeesNo("main", calm, fleet)
	v.Follow(200, "header a", "Rankings")
	v.Sees(".period [aria-current]", "6h")
	v.Sees("#objects", "App shop/shop")
	v.SeesNo("#objects", "Fleet")
	v.Follow(200, ".trail a", "Everything")
	v.Follow(200, "header a", "Rankings")
	v.Fits("rankings")
	v.Follow(200, ".period a[title=Earlier]", "")
	v.Sees("#objects", "No object was seen to keep changing")

	v.Click(".period summary", "")
	v.Do(chromedp.SetValue(chromedp.CSS("#period [name=until]"), ""))
	v.Follow(200, "#period button", "")
	v.Sees("#objects", "App shop/shop")

	v.Open(200, w.origin+"/?cluster=elsewhere")
	v.SeesNo("main", shop, calm)
}

func (w *world) wrongAddresses(_ *testing.T, v *chromium.Visitor) {
	for _, wrong := range []struct {
		status     int64
		path, says string
	}{
		{400, "/?since=yesterday", `"yesterday" is neither a duration`},
		{400, "/rankings?since=1h&until=2h", "not before its end"},
		{400, "/operator", "names no namespace"},
		{404, "/incidents/0000", "No incident"},
		{404, "/no/such/page", "no page at this address"},
	} {
		v.Open(wrong.status, w.origin+wrong.path)
		v.Sees("main", wrong.says)
		v.Sees("header", "Sign out")
	}
	v.Fits("not-found")
	v.Follow(200, "main a", "Back to the overview")
}
