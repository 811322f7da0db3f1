package relay

import (
	"bytes"
	"html/template"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
)

// notice is a page of the relay's own. With Next it leads there at once.
type notice struct{ Title, Text, Next string }

var noticePage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
{{with .Next}}<meta http-equiv="refresh" content="0; url={{.}}">{{end}}
<link rel="icon" href="data:,">
<title>{{.Title}} · churnctl</title>
<body style="max-width: 480px; margin: 14vh auto; padding: 0 24px; font: 14px/1.5 system-ui, sans-serif">
<h1>{{.Title}}</h1>
<p>{{.Text}}{{with .Next}}<a href="{{.}}">Go to the pages</a>{{end}}</p>
</html>
`))

func (n notice) html() []byte {
	var page bytes.Buffer
	_ = noticePage.Execute(&page, n) // It has only strings to print.
	return page.Bytes()
}

// send has written the whole page when it returns.
func (n notice) send(w http.ResponseWriter, code int) {
	page := n.html()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(page)))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	// These fail only when the browser has left.
	_, _ = w.Write(page)
	_ = http.NewResponseController(w).Flush()
}

// WriteLauncher writes a page that leads to the link, and that only its owner can read.
// A browser is started on that file, since every local user can read a process's arguments.
func (y *Relay) WriteLauncher(dir string) (path string, err error) {
	path = filepath.Join(dir, "churnctl.html")
	return path, os.WriteFile(path, notice{Title: "Signing in", Next: y.Link()}.html(), 0o600)
}
