package target

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// LocalName stands where a pod's name would. It is the same in every run, so that two captures can be compared.
const LocalName = "local-process"

// pprofPages are what a URL may end in beyond pprof's folder, since people copy it from a `go tool pprof` command.
var pprofPages = []string{"profile", "trace", "goroutine", "heap", "allocs"}

// Local returns the target of a process that runs outside the cluster. Any of the three may be empty.
func Local(pprofURL, metricsURL, logFile string) (*Target, error) {
	t := &Target{
		Pod:       &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: LocalName}},
		Container: &corev1.Container{}, IsLocal: true, LogFile: logFile,
	}
	if pprofURL != "" {
		port, folder, err := parseURL(pprofURL)
		if err != nil {
			return nil, fmt.Errorf("--pprof-url %w: give one such as http://localhost:6060", err)
		}
		if slices.Contains(pprofPages, path.Base(folder)) {
			folder = path.Dir(folder)
		}
		t.Pprof, t.PprofPath = []Port{port}, strings.TrimSuffix(folder, "/")
	}
	if metricsURL != "" {
		port, page, err := parseURL(metricsURL)
		if err != nil {
			return nil, fmt.Errorf("--metrics-url %w: give one such as http://localhost:8080/metrics", err)
		}
		if page == "" || page == "/" {
			page = "/metrics"
		}
		t.Metrics, t.MetricsPath = []Port{port}, page
	}
	return t, nil
}

// parseURL also takes the spelling of a bind address, such as ":6060". Its errors repeat nothing of the URL.
func parseURL(raw string) (port Port, page string, err error) {
	if !strings.Contains(raw, "://") {
		raw = "http://" + raw
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Host == "":
		return port, "", errors.New("is not a URL")
	case u.Scheme != "http" && u.Scheme != "https":
		return port, "", errors.New("is neither http nor https")
	case u.User != nil:
		return port, "", errors.New("has a user, and passwords are not sent")
	}
	port = Port{Host: cmp.Or(u.Hostname(), "localhost"), TLS: u.Scheme == "https", Number: 80}
	if u.Port() != "" {
		port.Number, _ = strconv.Atoi(u.Port())
	} else if port.TLS {
		port.Number = 443
	}
	if len(validation.IsValidPortNum(port.Number)) > 0 {
		return port, "", errors.New("has no valid port")
	}
	return port, u.Path, nil
}
