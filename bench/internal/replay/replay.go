// Package replay is an API server that plays made-up changes faster than a real
// one can store them. It speaks just enough for a watching agent: discovery,
// one-item lists, metadata-only and full watches over HTTP/2, and one Lease.
package replay

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// firstVersion is the resourceVersion before the first change.
const firstVersion = 1000

// Load is a history of changes, a millisecond apart. Every twentieth is to one
// looping object, and the rest fall at random.
type Load struct {
	Objects, Resources, Changes int
	// Passing says that with each change one of the objects goes for good, and a new one comes.
	Passing bool
}

// Server plays a load once.
type Server struct {
	Load
	http    *httptest.Server
	objects *template
	// watched is closed when every resource has its metadata-only watch.
	watched, started chan struct{}
	start            time.Time

	mu               sync.Mutex
	watches          int
	lease, leaseType string
}

// Start serves on loopback.
func Start(load Load) *Server {
	s := &Server{Load: load, objects: newTemplate(), watched: make(chan struct{}), started: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("/api", func(w http.ResponseWriter, _ *http.Request) { reply(w, metav1.APIVersions{Versions: []string{"v1"}}) })
	mux.HandleFunc("/apis", func(w http.ResponseWriter, _ *http.Request) { reply(w, metav1.APIGroupList{}) })
	mux.HandleFunc("/api/v1", s.discover)
	mux.HandleFunc("/api/v1/{resource}", s.read)
	mux.HandleFunc("/api/v1/namespaces/{namespace}/{resource}", s.read)
	mux.HandleFunc("/apis/coordination.k8s.io/", s.keepLease)
	s.http = httptest.NewUnstartedServer(mux)
	s.http.EnableHTTP2 = true
	s.http.StartTLS()
	return s
}

// Close ends all watches.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// WriteKubeconfig writes a file that leads to the server.
func (s *Server) WriteKubeconfig(path string) error {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.http.Certificate().Raw})
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"replay": {Server: s.http.URL, CertificateAuthorityData: authority}},
		Contexts:       map[string]*clientcmdapi.Context{"replay": {Cluster: "replay"}},
		CurrentContext: "replay",
	}, path)
}

// Watched is closed when an agent watches every resource.
func (s *Server) Watched() <-chan struct{} { return s.watched }

// Play starts the changes, and returns how long they last.
func (s *Server) Play() time.Duration {
	s.start = time.Now()
	close(s.started)
	return time.Duration(s.Changes) * time.Millisecond
}

// Sizes returns the bytes in an object's metadata, and in all of it.
func (s *Server) Sizes() (metadata, whole int) {
	return len(s.objects.append(nil, 0, 0, false)), len(s.objects.append(nil, 0, 0, true))
}

func reply[T any](w http.ResponseWriter, v T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v)
}

func (s *Server) discover(w http.ResponseWriter, _ *http.Request) {
	list := metav1.APIResourceList{GroupVersion: "v1"}
	for i := range s.Resources {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: fmt.Sprint("pods", i), Kind: fmt.Sprint("Pod", i), Namespaced: true, Verbs: []string{"list", "watch"},
		})
	}
	reply(w, list)
}

func (s *Server) keepLease(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if body, _ := io.ReadAll(r.Body); len(body) > 0 {
		s.lease, s.leaseType = string(body), r.Header.Get("Content-Type")
	}
	if s.lease == "" {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", s.leaseType)
	_, _ = io.WriteString(w, s.lease)
}

// objectOf returns the object that a change is to. Object 0 loops.
func (s *Server) objectOf(change int) int {
	if change%20 == 0 {
		return 0
	}
	x := uint64(change) * 0x9e3779b97f4a7c15
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	object := int((x ^ x>>29) % uint64(s.Objects))
	if s.Passing {
		object += change
	}
	return object
}

func (s *Server) read(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if !query.Has("watch") {
		reply(w, metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(firstVersion)}})
		return
	}
	resource, _ := strconv.Atoi(strings.TrimPrefix(r.PathValue("resource"), "pods"))
	after, _ := strconv.Atoi(query.Get("resourceVersion"))
	namespace, name := r.PathValue("namespace"), strings.TrimPrefix(query.Get("fieldSelector"), "metadata.name=")
	whole := !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")
	out := http.NewResponseController(w)
	_ = out.Flush()
	if !whole {
		s.mu.Lock()
		if s.watches++; s.watches == s.Resources {
			close(s.watched)
		}
		s.mu.Unlock()
	}
	select {
	case <-s.started:
	case <-r.Context().Done():
		return
	}
	var line []byte
	for change := after - firstVersion; change < s.Changes && r.Context().Err() == nil; change++ {
		object := s.objectOf(change)
		if object%s.Resources != resource || name != "" && name != nameOf(object) || namespace != "" && namespace != namespaceOf(object) {
			continue
		}
		select {
		case <-time.After(time.Until(s.start.Add(time.Duration(change) * time.Millisecond))):
		case <-r.Context().Done():
			return
		}
		line = append(s.objects.append(append(line[:0], `{"type":"MODIFIED","object":`...), object, change, whole), "}\n"...)
		_, _ = w.Write(line)
		_ = out.Flush()
	}
	<-r.Context().Done()
}
