package web

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/html"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

var (
	//go:embed *.tmpl
	files embed.FS
	//go:embed site.css
	siteStyle string
	//go:embed site.js
	siteScript string

	templates = template.Must(template.New("").Funcs(formats).ParseFS(files, "*.tmpl"))
)

// frame is what every page has around its content.
type frame struct {
	Title string
	At    address
	// Section is the link of the navigation that leads to this page, if one does.
	Section string
	Caller  string
	// SignOut tells that there is a session to end. Anonymous leaves out the links that would be refused.
	SignOut, Anonymous bool
}

// frame takes a nil scope where the caller is not known.
func (s *site) frame(r *http.Request, scope *auth.Scope, at address, title string) frame {
	token, _ := s.sessionToken(r) // A page that says the store is away needs a frame too.
	f := frame{Title: title, At: at, SignOut: throughUI(r) || token != ""}
	if scope != nil && !s.Guard.Open {
		f.Caller = scope.Caller()
	}
	return f
}

// throughUI tells whether `churnctl ui` relays the request. It then does the signing in and out.
func throughUI(r *http.Request) bool { return r.Header.Get(protocol.UIHeader) != "" }

// render writes nothing if the template fails.
func render[Page *overviewPage | *operatorPage | *incidentPage | *rankingsPage | *refusalPage](w http.ResponseWriter, code int, name string, page Page) error {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, name, page); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	// The templates escape markup. This spells out what would reorder or hide text.
	fmt.Fprint(w, safetext.Lines(strings.ReplaceAll(out.String(), "\r\n", "\n")))
	return nil
}

func (*site) style(w http.ResponseWriter, _ *http.Request, _ *auth.Scope) error {
	w.Header().Set("Content-Type", "text/css; charset=utf-8")
	fmt.Fprint(w, html.Style, siteStyle)
	return nil
}

func (*site) script(w http.ResponseWriter, _ *http.Request, _ *auth.Scope) error {
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	fmt.Fprint(w, html.Script, siteScript)
	return nil
}

// incidentRows is the argument of the template of that name.
type incidentRows struct {
	At        address
	Incidents []*churnv1.Incident
}

var formats = template.FuncMap{
	"cores": phrase.CoreCount, "rate": phrase.Rate, "bytes": phrase.ByteRate, "count": phrase.Count,
	"object": phrase.Object, "sinceVersion": phrase.SinceVersion, "prose": html.Prose,
	"image": shortImage, "span": spanWords, "stamp": stamp, "culprit": culpritOf, "subject": subject, "sentence": sentence,
	"list":      func(items []string) string { return strings.Join(items, ", ") },
	"some":      func(items []string) string { return phrase.List(items, 5) },
	"when":      func(at int64) string { return time.Unix(0, at).UTC().Format("2 Jan 15:04") },
	"ago":       func(at int64) string { return roughly(time.Since(time.Unix(0, at))) + " ago" },
	"between":   func(start, end int64) string { return roughly(time.Duration(end - start)) },
	"lasting":   func(w report.Window) string { return roughly(length(w)) },
	"isPast":    func(t time.Time) bool { return time.Since(t) > time.Minute },
	"presets":   func() []string { return []string{"1h", "6h", "24h", "7d"} },
	"noSpan":    func() report.Window { return report.Window{} },
	"preceding": preceding,
	"rows":      func(at address, incidents []*churnv1.Incident) incidentRows { return incidentRows{at, incidents} },
	"json": func(readings [][3]float64) (string, error) {
		encoded, err := json.Marshal(readings)
		return string(encoded), err
	},
}

func roughly(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.0f s", max(0, d.Seconds()))
	}
	return phrase.Seconds(d.Seconds())
}

// spanWords is "2 Jan 03:15 to 03:25", with the seconds of a short span and the date of a later day.
func spanWords(w report.Window) string {
	clock := "15:04"
	if length(w) < 5*time.Minute {
		clock = time.TimeOnly
	}
	start, end := w.Start.UTC(), w.End.UTC()
	if start.Truncate(day).Equal(end.Truncate(day)) {
		return start.Format("2 Jan "+clock) + " to " + end.Format(clock)
	}
	return start.Format("2 Jan "+clock) + " to " + end.Format("2 Jan "+clock)
}

var longDigest = regexp.MustCompile(`(@[a-z0-9]+:[0-9a-f]{12})[0-9a-f]+$`)

// shortImage drops an image's registry and path, and all but the start of its digest.
func shortImage(image string) string {
	return longDigest.ReplaceAllString(image[strings.LastIndexByte(image, '/')+1:], "$1")
}

// sentence makes one of an error's message. Only a first word that cannot be a name gets a capital.
func sentence(message string) string {
	switch first, _, _ := strings.Cut(message, " "); first {
	case "":
		return message
	case "a", "no", "the", "there", "this":
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return strings.TrimSuffix(message, ".") + "."
}
