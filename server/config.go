package server

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/kube"
	"github.com/churnctl/churnctl/server/internal/incident"
)

// config is all that the flags can set. Only DataDir and Listener are needed: what
// is left at zero is off or unlimited, except for TLS and authentication.
type config struct {
	// These are as in Options.
	DataDir  string
	Listener net.Listener
	Logger   *slog.Logger
	Insecure bool

	// Fleet, if it is given, takes the place of DataDir.
	Fleet fleetFlags

	// CertFile and KeyFile hold the server's certificate. Without them one is
	// generated for this machine's names and for Names.
	CertFile, KeyFile string
	Names             []string
	// TLSSecret holds the certificate in their place. Its authority is published in CAConfigMap,
	// and PrometheusRule is then labelled to wake the Prometheus operator.
	TLSSecret, CAConfigMap, PrometheusRule kube.ObjectFlag
	// TokenFile, ClientCAFile and Kubernetes each admit callers. With none of them, tokens are generated.
	TokenFile    string
	ClientCAFile string
	Kubernetes   *rest.Config
	// ClusterName names the cluster in which a credential holds that names none.
	ClusterName string
	// DeniedUsers are Kubernetes users who are refused whatever RBAC says.
	DeniedUsers []string

	// Retention and RetentionBytes bound the records. IncidentRetention counts from an incident's end.
	Retention         time.Duration
	RetentionBytes    int64
	IncidentRetention time.Duration

	// MaxMessageBytes is 32 MiB if zero.
	MaxMessageBytes int64
	// MaxRequestRate is in requests, and MaxIngestRate in bytes, a second and caller.
	MaxRequestRate float64
	MaxIngestRate  int64
	MaxQuerySpan   time.Duration

	// AnalysisPeriod is how often the last AnalysisWindow (ten minutes if zero) is searched for incidents.
	AnalysisPeriod, AnalysisWindow time.Duration

	// Tests replace the analysis, and the time that a stop waits for calls.
	analyze incident.Analyzer
	// embedded leaves summaries until somebody reads them.
	embedded bool
	grace    time.Duration
}

func (o config) check() error {
	if o.Fleet.given() {
		if err := cmp.Or(o.Fleet.check(), o.checkFleet()); err != nil {
			return err
		}
	}
	secured := o.CertFile+o.KeyFile+o.TokenFile+o.ClientCAFile != "" || o.Kubernetes != nil || len(o.Names) > 0
	switch {
	case o.DataDir == "" && !o.Fleet.given():
		return errors.New("no data folder was named: pass --data DIR, or --bucket and --database for a fleet")
	case strings.Contains(o.DataDir, "://"):
		return errors.New("--data names a folder: pass an address with --bucket or --database")
	case o.Insecure && secured:
		return errors.New("--insecure turns off TLS and authentication, and other flags configure them: drop one or the other")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("--tls-cert-file and --tls-key-file go together: pass both, or neither to have a certificate generated")
	case o.CertFile != "" && len(o.Names) > 0:
		return errors.New("--tls-names is for a generated certificate: drop it, or drop --tls-cert-file and --tls-key-file")
	case o.CertFile != "" && o.TLSSecret.Given():
		return errors.New("--tls-cert-file and --tls-secret both name the certificate: drop one")
	case o.Kubernetes == nil && (len(o.DeniedUsers) > 0 || o.TLSSecret.Given()):
		return errors.New("--deny-users and --tls-secret need a cluster: pass --kubernetes too")
	case o.CAConfigMap.Given() && !o.TLSSecret.Given():
		return errors.New("--ca-configmap publishes the authority of --tls-secret: pass that too")
	case o.PrometheusRule.Given() && !o.CAConfigMap.Given():
		return errors.New("--prometheus-rule announces changes of --ca-configmap: pass that too")
	case min(o.Retention, o.IncidentRetention, o.MaxQuerySpan, o.AnalysisPeriod, o.AnalysisWindow) < 0,
		min(o.RetentionBytes, o.MaxMessageBytes, o.MaxIngestRate) < 0, !(o.MaxRequestRate >= 0):
		return errors.New("a duration, size or rate is negative: pass 0 to turn a limit off")
	case o.AnalysisPeriod > o.AnalysisWindow:
		return errors.New("--analysis-period is longer than --analysis-window, so some data would never be analysed: shorten the period")
	}
	return nil
}
