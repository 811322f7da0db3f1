package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/churnctl/churnctl/internal/client"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/web"
)

// needs is the specification: the right for each method, else for its service, and for each page.
var needs = map[string]auth.Right{
	"churnctl.v1.IngestService":                 auth.Write,
	"churnctl.v1.QueryService":                  auth.Read,
	"churnctl.v1.IncidentService.ListIncidents": auth.Read,
	"churnctl.v1.IncidentService.ListSilences":  auth.Read,
	"churnctl.v1.IncidentService.Silence":       auth.Silence,
	"churnctl.v1.IncidentService.Unsilence":     auth.Silence,
	"churnctl.v1.BackupService":                 auth.Backup,
	"grpc.health.v1.Health":                     auth.Read,
	"grpc.reflection.v1.ServerReflection":       auth.Read,
	"grpc.reflection.v1alpha.ServerReflection":  auth.Read,
	"GET /{$}":                     auth.Read,
	"GET /incidents/{fingerprint}": auth.Read,
	"GET /operator":                auth.Read,
	"GET /rankings":                auth.Read,
	"POST /sign-in":                auth.Read,
	"GET /metrics":                 auth.Metrics,
}

var openRoutes = []string{"GET /healthz", "GET /page.css", "GET /page.js", "GET /sign-in", "/", "POST /sign-out"}

// servedMethods asks the server itself, so that a new method cannot be forgotten here.
func servedMethods(ctx context.Context, conn *grpc.ClientConn) (methods []protoreflect.MethodDescriptor) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := must(reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(ctx))
	check(stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
	for _, service := range must(stream.Recv()).GetListServicesResponse().GetService() {
		list := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))).(protoreflect.ServiceDescriptor).Methods()
		for i := range list.Len() {
			methods = append(methods, list.Get(i))
		}
	}
	return methods
}

// call sends an empty request, and returns the code of the first answer.
func call(ctx context.Context, conn *grpc.ClientConn, m protoreflect.MethodDescriptor) codes.Code {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, fmt.Sprintf("/%s/%s", m.Parent().FullName(), m.Name())))
	_, _ = stream.SendMsg(&emptypb.Empty{}), stream.CloseSend() // a refusal comes with the answer
	if err := stream.RecvMsg(&emptypb.Empty{}); !errors.Is(err, io.EOF) {
		return status.Code(err)
	}
	return codes.OK
}

// checkEveryDoor tries each method and page with no token, a false one, and one of each right.
func checkEveryDoor(t *testing.T, s *running, tokens map[auth.Right]string) {
	methods := servedMethods(t.Context(), s.dial(tokens[auth.Read]))
	if len(methods) < 15 {
		t.Fatalf("only %d methods were found", len(methods))
	}
	secrets := map[auth.Right]string{"missing": "", "false": token("false")}
	for _, right := range auth.Rights {
		secrets[right] = tokens[right]
	}
	for has, secret := range secrets {
		// Past the guard an empty request may be invalid, but nothing else.
		want := func(door string, needed auth.Right) ([]codes.Code, []int) {
			switch {
			case needed == "":
				t.Fatalf("%s is not in this test's table", door)
			case has == needed:
				return []codes.Code{codes.OK, codes.InvalidArgument}, []int{200, 303, 400, 404}
			case tokens[has] != "":
				return []codes.Code{codes.PermissionDenied}, []int{403}
			}
			return []codes.Code{codes.Unauthenticated}, []int{401}
		}
		conn := s.dial(secret)
		for _, m := range methods {
			needed, ok := needs[string(m.FullName())]
			if !ok {
				needed = needs[string(m.Parent().FullName())]
			}
			codes, _ := want(string(m.FullName()), needed)
			if got := call(t.Context(), conn, m); !slices.Contains(codes, got) {
				t.Errorf("%s with a %s token: %s, want %v", m.FullName(), has, got, codes)
			}
		}
		for _, route := range web.Routes {
			if slices.Contains(openRoutes, route.Pattern) {
				continue
			}
			method, path, _ := strings.Cut(strings.NewReplacer("{$}", "", "{fingerprint}", "abc").Replace(route.Pattern), " ")
			got := s.get(path, secret)
			if method == http.MethodPost {
				got = s.request(method, path, url.Values{"token": {secret}}.Encode(), http.Header{})
			}
			if _, codes := want(route.Pattern, needs[route.Pattern]); !slices.Contains(codes, got.code) {
				t.Errorf("%s with a %s token: %d, want %v", route.Pattern, has, got.code, codes)
			}
		}
	}
}

func TestEveryCallAndPageIsGuarded(t *testing.T) {
	tokens, lines := map[auth.Right]string{}, []string{}
	for _, right := range auth.Rights {
		tokens[right], lines = token(string(right)), append(lines, fmt.Sprintf("%s %s", right, right))
	}
	s := start(t, config{TokenFile: tokenFile(t, lines...)})
	checkEveryDoor(t, s, tokens)
	if got := s.get("/healthz", ""); got.code != 200 {
		t.Errorf("a probe gets %d", got.code)
	}
}

func TestGeneratedCredentialsArePrivateAndLast(t *testing.T) {
	first := start(t, config{})
	file := func(name string) string { return filepath.Join(first.credentialsDir(), name) }
	for _, entry := range must(os.ReadDir(file(""))) {
		if mode := must(entry.Info()).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %s", entry.Name(), mode)
		}
	}
	agent, reader := string(must(os.ReadFile(file("agent.token")))), string(must(os.ReadFile(file("reader.token"))))
	authority := writeFile(t, string(must(os.ReadFile(first.caFile))))
	first.stop()

	s := start(t, config{DataDir: first.DataDir, Names: []string{"churn.test"}})
	s.caFile = authority
	check(upload(s.dialWith(client.Options{TokenFile: writeFile(t, agent), ServerName: "churn.test"}), change(time.Now(), "shop", "a")))
	if got := must(query(s.dial(reader), nil)); len(got) != 1 {
		t.Errorf("read %d records", len(got))
	}
	wantRefusal(t, upload(s.dial(reader), change(time.Now(), "shop", "b")), codes.PermissionDenied, `"reader" lacks the right "write"`)
}

func TestRemovingATokenEndsItsStreamAndSession(t *testing.T) {
	s := start(t, config{TokenFile: tokenFile(t, "leaver read,write")})
	stream := must(churnv1.NewIngestServiceClient(s.dial(token("leaver"))).Ingest(t.Context()))
	send := func(sequence uint64) error {
		check(stream.Send(&churnv1.IngestRequest{Sender: "spool", Sequence: sequence}))
		_, err := stream.Recv()
		return err
	}
	cookie := s.request("POST", "/sign-in", "token="+token("leaver"), http.Header{}).header.Get("Set-Cookie")
	session := http.Header{"Cookie": {strings.Split(cookie, ";")[0]}}
	if strings.Contains(cookie, token("leaver")) || s.request("GET", "/", "", session).code != 200 {
		t.Fatalf("the cookie %q holds the token or does not sign in", cookie)
	}

	check(os.WriteFile(s.TokenFile, []byte("half a line"), 0o600))
	check(send(1))
	check(os.WriteFile(s.TokenFile, []byte(token("joiner")+" joiner read\n"), 0o600))
	wantRefusal(t, send(2), codes.Unauthenticated, "unknown")
	if got := s.request("GET", "/", "", session); got.code != 401 {
		t.Errorf("the session still gets %d", got.code)
	}
	must(query(s.dial(token("joiner")), nil))
}

func TestSignInStaysOnThisSite(t *testing.T) {
	s := start(t, config{TokenFile: tokenFile(t, "reader read")})
	for next, want := range map[string]string{
		"/incidents/ab12": "/incidents/ab12", "/operator?workload=Deployment%2Fa.b": "/operator?workload=Deployment%2Fa.b",
		"/?since=2026-01-02T03:04:05": "/?since=2026-01-02T03:04:05",
		"//other.test":                "/", `/\other.test`: "/", "https://other.test": "/", "/a/..//other.test": "/other.test", "": "/",
	} {
		got := s.request("POST", "/sign-in", url.Values{"token": {token("reader")}, "next": {next}}.Encode(), http.Header{})
		if got.header.Get("Location") != want {
			t.Errorf("next=%q leads to %q, want %q", next, got.header.Get("Location"), want)
		}
	}
	if got := s.request("POST", "/sign-in", "token="+token("reader"), http.Header{"Sec-Fetch-Site": {"cross-site"}}); got.code != 403 {
		t.Errorf("another site's form gets %d", got.code)
	}
}

type keyPair struct {
	cert              *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

// issue makes a certificate for loopback. With no issuer it is self-signed.
func issue(t *testing.T, subject pkix.Name, life time.Duration, issuer *keyPair) *keyPair {
	p := &keyPair{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), cert: &x509.Certificate{
		Subject: subject, NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(life),
		IsCA: issuer == nil, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}},
	}}
	if issuer == nil {
		issuer = p
	}
	der := must(x509.CreateCertificate(rand.Reader, p.cert, issuer.cert, p.key.Public(), issuer.key))
	p.cert = must(x509.ParseCertificate(der))
	p.certFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	p.keyFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(p.key))})))
	return p
}

func (s *running) dialAs(p *keyPair) *grpc.ClientConn {
	return s.dialWith(client.Options{CertFile: p.certFile, KeyFile: p.keyFile})
}

func TestClientCertificates(t *testing.T) {
	ca := issue(t, pkix.Name{CommonName: "ca"}, day, nil)
	s := start(t, config{ClientCAFile: ca.certFile})
	agent := s.dialAs(issue(t, pkix.Name{CommonName: "agent", Organization: []string{"churnctl:write"}}, day, ca))
	check(upload(agent, change(time.Now(), "shop", "a"), change(time.Now(), "bank", "b")))
	_, err := query(agent, nil)
	wantRefusal(t, err, codes.PermissionDenied, "O=churnctl:RIGHT")

	tenant := pkix.Name{CommonName: "tenant", Organization: []string{"churnctl:read"}, OrganizationalUnit: []string{"shop"}}
	good := issue(t, tenant, day, ca)
	if got := fmt.Sprint(must(query(s.dialAs(good), nil))); !strings.Contains(got, "shop") || strings.Contains(got, "bank") {
		t.Errorf("the tenant read %s", got)
	}
	for _, bad := range []*keyPair{issue(t, tenant, day, nil), issue(t, tenant, -time.Hour, ca)} {
		_, err = query(s.dialAs(bad), nil)
		wantRefusal(t, err, codes.Unauthenticated, "not trusted or has expired")
	}

	config := s.tlsConfig()
	config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(good.certFile, good.keyFile))}
	resp, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Get("https://" + s.address)
	check(err)
	if resp.Body.Close(); resp.StatusCode != 200 {
		t.Errorf("the page answers a certificate with %d", resp.StatusCode)
	}
}

func TestCertificateIsReloaded(t *testing.T) {
	ca := issue(t, pkix.Name{CommonName: "ca"}, day, nil)
	old, renewed := issue(t, pkix.Name{CommonName: "old"}, day, ca), issue(t, pkix.Name{CommonName: "renewed"}, day, ca)
	s := start(t, config{CertFile: old.certFile, KeyFile: old.keyFile})
	s.caFile = ca.certFile
	presents := func(want string) {
		t.Helper()
		conn := must(tls.Dial("tcp", s.address, s.tlsConfig()))
		defer conn.Close()
		if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != want {
			t.Errorf("the server presents %q, want %q", got, want)
		}
	}
	presents("old")
	check(os.Rename(renewed.certFile, old.certFile))
	presents("old") // the key does not match yet
	check(os.Rename(renewed.keyFile, old.keyFile))
	presents("renewed")
}
