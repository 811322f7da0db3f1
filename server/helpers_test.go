package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/internal/client"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantRefusal(t *testing.T, err error, code codes.Code, advice string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), advice) {
		t.Errorf("got %v (%s), want %s that says %q", err, status.Code(err), code, advice)
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// token returns the secret of a name in tokenFile.
func token(name string) string { return "0123456789abcdef-" + name }

// tokenFile takes lines without their first column.
func tokenFile(t *testing.T, lines ...string) string {
	var text string
	for _, line := range lines {
		text += token(strings.Fields(line)[0]) + " " + line + "\n"
	}
	return writeFile(t, text)
}

// running is a server in this process.
type running struct {
	*testing.T
	config
	address, caFile string
	stop            func()
}

func start(t *testing.T, o config) *running {
	o.DataDir = cmp.Or(o.DataDir, t.TempDir())
	o.Listener = must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- o.run(ctx) }()
	s := &running{T: t, config: o, address: o.Listener.Addr().String(), caFile: filepath.Join(o.credentialsDir(), "ca.crt")}
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("the server failed: %v", err)
		}
	})
	t.Cleanup(s.stop)
	// Anything gets an answer once the server is up, with or without TLS.
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + s.address + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	return s
}

func (s *running) dialWith(o client.Options) *grpc.ClientConn {
	o.Address, o.Insecure, o.CAFile = s.address, s.Insecure, s.caFile
	conn := must(client.Dial(o))
	s.Cleanup(func() { conn.Close() })
	return conn
}

// dial sends no credential if the token is empty.
func (s *running) dial(token string) *grpc.ClientConn {
	if token == "" {
		return s.dialWith(client.Options{})
	}
	return s.dialWith(client.Options{TokenFile: writeFile(s.T, token+"\n")})
}

func (s *running) tlsConfig() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(s.caFile)))
	return &tls.Config{RootCAs: roots}
}

type reply struct {
	code   int
	header http.Header
	body   string
}

func (s *running) request(method, path, form string, header http.Header) reply {
	// Like a browser, it offers HTTP/2.
	transport, scheme := &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true}, "http://"
	if !s.Insecure {
		transport.TLSClientConfig, scheme = s.tlsConfig(), "https://"
	}
	req := must(http.NewRequest(method, scheme+s.address+path, strings.NewReader(form)))
	req.Header = header.Clone()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := transport.RoundTrip(req)
	check(err)
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (s *running) get(path, token string) reply {
	header := http.Header{}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return s.request(http.MethodGet, path, "", header)
}

func upload(conn *grpc.ClientConn, records ...*churnv1.Record) error {
	u := client.NewUploader(context.Background(), conn, rand.Text(), false)
	for _, r := range records {
		if u.Add(r) != nil {
			break
		}
	}
	return u.Close()
}

func query(conn *grpc.ClientConn, req *churnv1.QueryRequest) (records []*churnv1.Record, err error) {
	err = client.Query(context.Background(), conn, req, func(r *churnv1.Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

func listIncidents(conn *grpc.ClientConn) []*churnv1.Incident {
	return must(churnv1.NewIncidentServiceClient(conn).ListIncidents(context.Background(), nil)).GetIncidents()
}

func change(at time.Time, namespace, name string) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at.UnixNano(), Signal: &churnv1.Record_Change{Change: &churnv1.Change{
		Type:   churnv1.Change_TYPE_MODIFIED,
		Object: &churnv1.ObjectRef{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespace: namespace, Name: name},
	}}}
}

// changing is enough changes of an object for it to be ranked.
func changing(until time.Time, namespace, name string) (records []*churnv1.Record) {
	for i := range 3 {
		records = append(records, change(until.Add(time.Duration(i-2)*time.Millisecond), namespace, name))
	}
	return records
}

// scraped is the status of the operator "NAMESPACE-operator".
func scraped(at time.Time, namespace, image string, scrapes ...*churnv1.TargetStatus_Scrape) *churnv1.Record {
	return &churnv1.Record{
		TimeUnixNano: at.UnixNano(),
		Target:       &churnv1.Target{Namespace: namespace, Pod: namespace + "-operator-0", Container: "manager", Workload: "Deployment/" + namespace + "-operator", Image: image},
		Signal:       &churnv1.Record_Status{Status: &churnv1.TargetStatus{Scrapes: scrapes}},
	}
}

// bulky is a record of about that size that does not compress away.
func bulky(name string, bytes int) *churnv1.Record {
	var text strings.Builder
	for text.Len() < bytes {
		text.WriteString(rand.Text())
	}
	return &churnv1.Record{TimeUnixNano: time.Now().UnixNano(), Signal: &churnv1.Record_Object{Object: &churnv1.Object{
		Ref: &churnv1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: name}, Json: []byte(`"` + text.String() + `"`),
	}}}
}
