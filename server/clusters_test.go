package server

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// caller is one credential's way to the API and to the pages.
type caller struct {
	conn *grpc.ClientConn
	page func(path string) reply
}

func (s *running) bearer(token string) caller {
	return caller{s.dial(token), func(path string) reply { return s.get(path, token) }}
}

func (s *running) holder(p *keyPair) caller {
	config := s.tlsConfig()
	config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(p.certFile, p.keyFile))}
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	return caller{s.dialAs(p), func(path string) reply {
		resp, err := browser.Get("https://" + s.address + path)
		check(err)
		defer resp.Body.Close()
		return reply{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
	}}
}

func in(cluster string, records ...*churnv1.Record) []*churnv1.Record {
	for _, r := range records {
		r.Cluster = cluster
	}
	return records
}

func heartbeat(t *testing.T, conn *grpc.ClientConn, cluster string) error {
	_, err := churnv1.NewIngestServiceClient(conn).Heartbeat(t.Context(), &churnv1.HeartbeatRequest{
		Agent: &churnv1.Agent{Cluster: cluster, Name: "agent-of-" + cluster}, Nodes: []string{"node-of-" + cluster},
		Watch: &churnv1.HeartbeatRequest_Watch{Unwatched: []*churnv1.UnwatchedGroups{{Groups: []string{"group-of-" + cluster}}}},
	})
	return err
}

// checkWriters takes an agent of the server's own cluster, hub, and one of east.
func checkWriters(t *testing.T, hub, east *grpc.ClientConn) {
	for own, conn := range map[string]*grpc.ClientConn{"hub": hub, "east": east} {
		check(heartbeat(t, conn, own))
		check(upload(conn, in(own, bulky("own", 1))...))
		for _, other := range slices.DeleteFunc([]string{"hub", "east", "west"}, func(name string) bool { return name == own }) {
			refusal := fmt.Sprintf(`lacks the right "write" in cluster %q`, other)
			wantRefusal(t, heartbeat(t, conn, other), codes.PermissionDenied, refusal)
			mixed := append(in(own, bulky("own", 1)), in(other, bulky("foreign", 1))...)
			wantRefusal(t, upload(conn, mixed...), codes.PermissionDenied, refusal)
		}
	}
}

// checkReaders gives two namespaces of three clusters an incident each. Every answer
// to a reader must then hold the places that the reader is listed under, and no other.
func checkReaders(t *testing.T, admin caller, readers map[string]caller) {
	ctx, now := t.Context(), time.Now()
	clusters, namespaces := []string{"hub", "east", "west"}, []string{"shop", "bank"}
	// A place's mark is in its fingerprint, its object and its image.
	mark := func(cluster, namespace string) string { return "f0" + namespace + cluster }
	for _, cluster := range clusters {
		check(heartbeat(t, admin.conn, cluster))
		// These two have no namespace to hide them by.
		gap := &churnv1.Record{TimeUnixNano: now.UnixNano(), Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{}}}
		stretch := &churnv1.Record{TimeUnixNano: now.UnixNano(), Signal: &churnv1.Record_Stretch{Stretch: &churnv1.Stretch{}}}
		for _, namespace := range namespaces {
			m := mark(cluster, namespace)
			check(upload(admin.conn, in(cluster, append(changing(now, namespace, m), scraped(now, namespace, namespace+":"+m), gap, stretch)...)...))
		}
	}
	testutil.Eventually(t, "every incident has evidence", func() bool { return strings.Count(fmt.Sprint(listIncidents(admin.conn)), "has_evidence") == 6 })
	for _, in := range listIncidents(admin.conn) {
		must(churnv1.NewIncidentServiceClient(admin.conn).Silence(ctx, &churnv1.SilenceRequest{Fingerprint: in.GetFingerprint(), DurationNano: int64(day)}))
	}
	readers["hub/shop hub/bank east/shop east/bank west/shop west/bank"] = admin

	for places, reader := range readers {
		queries, incidents := churnv1.NewQueryServiceClient(reader.conn), churnv1.NewIncidentServiceClient(reader.conn)
		answers := func(cluster string) map[string]string {
			return map[string]string{
				"records":   fmt.Sprint(must(query(reader.conn, &churnv1.QueryRequest{Cluster: cluster}))),
				"targets":   must(queries.ListTargets(ctx, &churnv1.ListTargetsRequest{Cluster: cluster})).String(),
				"images":    must(queries.ListImages(ctx, &churnv1.ListImagesRequest{Cluster: cluster})).String(),
				"incidents": must(incidents.ListIncidents(ctx, &churnv1.ListIncidentsRequest{Cluster: cluster})).String(),
				"silences":  must(incidents.ListSilences(ctx, &churnv1.ListSilencesRequest{Cluster: cluster})).String(),
			}
		}
		everything := answers("")
		everything["overview"], everything["rankings"] = reader.page("/").body, reader.page("/rankings").body
		for _, cluster := range clusters {
			seesCluster := strings.Contains(places, cluster+"/")
			wholeCluster := strings.Contains(places, cluster+"/bank")
			for what, want := range map[string]bool{"agent-of-": wholeCluster, "node-of-": wholeCluster, "group-of-": seesCluster} {
				if strings.Contains(everything["targets"], what+cluster) != want {
					t.Errorf("the reader of %s gets the targets %s", places, everything["targets"])
				}
			}
			if strings.Contains(everything["rankings"], cluster+" · ") != seesCluster {
				t.Errorf("the reader of %s: the rankings name the cluster %s: %v", places, cluster, !seesCluster)
			}
			if !seesCluster {
				_, err := query(reader.conn, &churnv1.QueryRequest{Cluster: cluster})
				wantRefusal(t, err, codes.PermissionDenied, fmt.Sprintf("in cluster %q", cluster))
				if all := fmt.Sprint(everything); strings.Contains(all, cluster+`"`) {
					t.Errorf("the reader of %s learns of the cluster %s", places, cluster)
				}
			}
			for _, namespace := range namespaces {
				m, sees := mark(cluster, namespace), strings.Contains(places, cluster+"/"+namespace)
				for name, answer := range everything {
					if strings.Contains(answer, m) != sees {
						t.Errorf("the reader of %s: %s holds %s: %v", places, name, m, !sees)
					}
				}
				_, evidenceErr := query(reader.conn, &churnv1.QueryRequest{Incident: m})
				_, silenceErr := incidents.Silence(ctx, &churnv1.SilenceRequest{Fingerprint: m, Cluster: cluster, DurationNano: int64(day)})
				operator := fmt.Sprintf("/operator?cluster=%s&namespace=%s&workload=Deployment/%[2]s-operator", cluster, namespace)
				for door, open := range map[string]bool{
					"evidence": evidenceErr == nil, "silence": silenceErr == nil,
					"incident's page": reader.page("/incidents/"+m).code == 200, "operator's page": reader.page(operator).code == 200,
				} {
					if open != sees {
						t.Errorf("the reader of %s: the %s of %s is open: %v", places, door, m, open)
					}
				}
			}
		}
		if reader.conn != admin.conn {
			continue
		}
		for name, answer := range answers("east") {
			if !strings.Contains(answer, mark("east", "shop")) || strings.Contains(answer, "west") {
				t.Errorf("narrowed to east, the %s are %s", name, answer)
			}
		}
		_, err := query(admin.conn, &churnv1.QueryRequest{Incident: mark("west", "shop"), Cluster: "east"})
		wantRefusal(t, err, codes.NotFound, `of cluster "east"`)
	}
}

func TestTokensHoldInTheirClusters(t *testing.T) {
	s := start(t, analysing(config{ClusterName: "hub", TokenFile: tokenFile(t,
		"admin read,write,silence", "hub-agent write", "east-agent write east/*",
		"east read,silence east/*", "shop read,silence shop", "shops read,silence */shop", "mixed read,silence east/shop,west/*")}))
	as := func(name string) caller { return s.bearer(token(name)) }
	checkWriters(t, as("hub-agent").conn, as("east-agent").conn)
	checkReaders(t, as("admin"), map[string]caller{
		"east/shop east/bank": as("east"), "hub/shop": as("shop"),
		"hub/shop east/shop west/shop": as("shops"), "east/shop west/shop west/bank": as("mixed"),
	})
}

func TestCertificatesHoldInTheirClusters(t *testing.T) {
	ca := issue(t, pkix.Name{CommonName: "ca"}, day, nil)
	s := start(t, analysing(config{ClusterName: "hub", ClientCAFile: ca.certFile}))
	as := func(rights string, units ...string) caller {
		subject := pkix.Name{CommonName: "someone", OrganizationalUnit: units}
		for right := range strings.SplitSeq(rights, ",") {
			subject.Organization = append(subject.Organization, "churnctl:"+right)
		}
		return s.holder(issue(t, subject, day, ca))
	}
	checkWriters(t, as("write").conn, as("write", "east/*").conn)
	checkReaders(t, as("read,write,silence"), map[string]caller{
		"east/shop east/bank": as("read,silence", "east/*"), "hub/shop": as("read,silence", "shop"),
		"east/shop west/shop": as("read,silence", "east/shop", "west/shop"),
	})
	_, err := query(as("read", "*").conn, nil)
	wantRefusal(t, err, codes.PermissionDenied, "OU=CLUSTER/*")
}

func TestALoneClusterNeedsNoSetting(t *testing.T) {
	s := start(t, config{TokenFile: tokenFile(t, "admin read,write", "agent write", "shop read shop")})
	seen := func() string { return fmt.Sprint(must(query(s.dial(token("shop")), nil))) }
	check(upload(s.dial(token("admin")), in("prod", change(time.Now(), "shop", "imported"))...))
	if !strings.Contains(seen(), "imported") {
		t.Error("a tenant does not see the only cluster")
	}
	check(upload(s.dial(token("agent")), in("prod", change(time.Now(), "shop", "basket"))...))
	check(upload(s.dial(token("admin")), in("test", change(time.Now(), "shop", "elsewhere"))...))
	s.stop()
	s = start(t, s.config)
	wantRefusal(t, upload(s.dial(token("agent")), in("test", change(time.Now(), "shop", "a"))...), codes.PermissionDenied, "start the server with that --cluster-name")
	if got := seen(); !strings.Contains(got, "basket") || strings.Contains(got, "elsewhere") {
		t.Errorf("the tenant reads %s", got)
	}
}

func TestAWriterCannotUseUpAnotherClustersSequence(t *testing.T) {
	s := start(t, config{ClusterName: "hub", TokenFile: tokenFile(t, "admin read", "hub write", "east write east/*", "west write west/*")})
	send := func(writer, sender string, sequence uint64, records ...*churnv1.Record) {
		stream := must(churnv1.NewIngestServiceClient(s.dial(token(writer))).Ingest(t.Context()))
		check(stream.Send(&churnv1.IngestRequest{Sender: sender, Sequence: sequence, Records: records}))
		must(stream.Recv())
	}
	for _, sender := range []string{"spool", "spool@east"} {
		send("west", sender, 99)
		send("west", sender, 99, change(time.Now(), "shop", "west"))
		send("hub", sender, 99, change(time.Now(), "shop", "hub"))
	}
	// The records name no cluster, and get the credential's.
	send("east", "spool", 1, change(time.Now(), "shop", "basket"))
	if got := must(query(s.dial(token("admin")), &churnv1.QueryRequest{Cluster: "east"})); len(got) != 1 {
		t.Errorf("east has %v", got)
	}
}

func TestAResendIsStoredOnceAsClustersJoin(t *testing.T) {
	s := start(t, config{TokenFile: tokenFile(t, "admin read", "east write east/*", "west write west/*")})
	for _, writer := range []string{"east", "east", "west", "east"} {
		u := client.NewUploader(t.Context(), s.dial(token(writer)), "spool", false)
		check(errors.Join(u.Add(scraped(time.Now(), "shop", "shop:1")), u.Close()))
	}
	if got := must(query(s.dial(token("admin")), nil)); len(got) != 2 {
		t.Errorf("the server has %v", got)
	}
}
