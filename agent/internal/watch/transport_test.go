package watch

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/net/http2"
	"k8s.io/client-go/rest"
)

func TestABacklogStaysWithTheAPIServer(t *testing.T) {
	// A client's first two frames say how much may be sent to it unread.
	type windows struct{ stream, connection uint32 }
	offered := make(chan windows, 1)
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			var w windows
			_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			for range 2 {
				switch frame, _ := framer.ReadFrame(); frame := frame.(type) {
				case *http2.SettingsFrame:
					w.stream, _ = frame.Value(http2.SettingInitialWindowSize)
				case *http2.WindowUpdateFrame:
					w.connection = frame.Increment
				}
			}
			select {
			case offered <- w:
			default:
			}
		},
	}
	server.StartTLS()
	defer server.Close()
	api, err := newAPI(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	must(t, err)
	if _, err := api.send(t.Context(), server.URL, acceptJSON, nil, requestTimeout); err == nil {
		t.Fatal("a server that hangs up has answered")
	}
	if got, want := <-offered, (windows{unreadInWatch, unreadInConnection}); got != want {
		t.Errorf("the client offers %+v, want %+v", got, want)
	}
}
