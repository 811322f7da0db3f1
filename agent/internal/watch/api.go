package watch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const (
	acceptJSON = "application/json"
	// An aggregated API may not know the metadata-only forms, and then sends all.
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + acceptJSON
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," + acceptJSON

	requestTimeout = 15 * time.Second
	// maxObjectBytes is ten times what etcd stores by default.
	maxObjectBytes = 16 << 20
)

// api makes paced requests. It goes below client-go's REST client, which would
// decode every event, hide its time of arrival and retry on its own schedule.
type api struct {
	client    *http.Client
	base      *url.URL
	discovery *discovery.DiscoveryClient
	pace      *pace
}

// collection is a resource at one version, in one namespace or in all.
type collection struct {
	*resource
	version, namespace string
}

// apiError is a refusal by the API server.
type apiError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return fmt.Sprintf("status %d: %s", e.Code, e.Message) }

// warmingUp tells the 429 of a resource whose cache is starting, as a CRD's
// does on first use, from the 429 of an overloaded server.
func (e *apiError) warmingUp() bool {
	return e.Code == http.StatusTooManyRequests && strings.Contains(e.Message, "initializing")
}

// refusal returns the API server's answer in err, or a zero one.
func refusal(err error) *apiError {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e
	}
	return &apiError{}
}

func newAPI(config *rest.Config) (*api, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 0
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.WarningHandlerWithContext = rest.NoWarnings{}
	limitUnread(config)
	a := &api{pace: newPace()}
	var err error
	if a.client, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("configure the API client: %w", err)
	}
	if a.base, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, fmt.Errorf("configure the API client: %w", err)
	}
	if a.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, a.client); err != nil {
		return nil, fmt.Errorf("configure discovery: %w", err)
	}
	return a, nil
}

func (a *api) url(c collection, query url.Values) string {
	u := a.base.JoinPath("apis", c.Group, c.version)
	if c.Group == "" {
		u = a.base.JoinPath("api", c.version)
	}
	if c.namespace != "" {
		u = u.JoinPath("namespaces", c.namespace)
	}
	u = u.JoinPath(c.Resource)
	u.RawQuery = query.Encode()
	return u.String()
}

// reply is a successful answer. Closing it ends the request.
type reply struct {
	io.Reader
	header http.Header
	close  func()
}

var errNoAnswer = errors.New("no answer")

// send makes a GET, or a POST if there is a body. Only the wait for the header is timed.
func (a *api) send(ctx context.Context, address, accept string, body []byte, patience time.Duration) (*reply, error) {
	if err := a.pace.wait(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(patience, func() { cancel(fmt.Errorf("%w in %v", errNoAnswer, patience)) })
	defer timer.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, bytes.NewReader(body))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	req.Header.Set("Accept", accept)
	if body != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", acceptJSON)
	}
	resp, err := a.client.Do(req) //nolint:bodyclose // reply.close does.
	if err != nil {
		// HTTP/2 does not pass on a context's cause.
		err = cmp.Or(context.Cause(ctx), err)
		cancel(nil)
		return nil, err
	}
	r := &reply{resp.Body, resp.Header, func() { cancel(nil); _ = resp.Body.Close() }}
	if resp.StatusCode/100 == 2 {
		return r, nil
	}
	defer r.close()
	refused := &apiError{Message: http.StatusText(resp.StatusCode)}
	_ = json.NewDecoder(io.LimitReader(r, 1<<16)).Decode(refused) // A proxy's page is no Status.
	refused.Code = resp.StatusCode
	if refused.Code == http.StatusTooManyRequests && !refused.warmingUp() {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		a.pace.backOff(time.Duration(seconds) * time.Second)
	}
	return nil, refused
}

// fetch decodes the whole answer to a request.
func fetch[T any](ctx context.Context, a *api, address, accept string, body []byte) (answer T, header http.Header, err error) {
	r, err := a.send(ctx, address, accept, body, requestTimeout)
	if err != nil {
		return answer, nil, err
	}
	defer r.close()
	defer time.AfterFunc(requestTimeout, r.close).Stop()
	if err := json.NewDecoder(io.LimitReader(r, maxObjectBytes)).Decode(&answer); err != nil {
		return answer, nil, fmt.Errorf("read the answer: %w", err)
	}
	return answer, r.header, nil
}

type list struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
		Continue        string `json:"continue"`
		Remaining       *int64 `json:"remainingItemCount"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
}

// present is the state of a collection.
type present struct {
	resourceVersion string
	// objects is only a lower bound unless counted: a server need not say how many follow the first page.
	objects int64
	counted bool
	// deprecated is about the API version. Only a warning tells, not discovery.
	deprecated bool
}

// current learns a collection's state at the price of one object's metadata.
func (a *api) current(ctx context.Context, c collection) (present, error) {
	l, header, err := fetch[list](ctx, a, a.url(c, url.Values{"limit": {"1"}}), acceptMetadataList, nil)
	if err != nil {
		return present{}, err
	}
	// A watch from no version would replay every object as new.
	version := l.Metadata.ResourceVersion
	if version == "" || version == "0" {
		return present{}, errors.New("the list has no resourceVersion")
	}
	p := present{
		resourceVersion: version, objects: int64(len(l.Items)), counted: l.Metadata.Continue == "",
		deprecated: header.Get("Warning") != "",
	}
	if remaining := l.Metadata.Remaining; remaining != nil {
		p.objects, p.counted = p.objects+*remaining, true
	}
	return p, nil
}
