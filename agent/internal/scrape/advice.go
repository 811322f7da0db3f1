package scrape

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/setting"
)

// Problem says why a signal is missing and what to do about it.
type Problem struct{ Reason, Advice string }

const (
	enablePprof = "pprof on, which restarts the pod and may hide the fault for a while: most operators have a flag such as " +
		"`--pprof-bind-address=:6060` (in controller-runtime, PprofBindAddress)."
	raiseWriteTimeout = "Raise the WriteTimeout of the server that has pprof, or build the operator with a newer Go."
)

// quote makes an error, which may repeat a pod's words, fit to keep.
func (s *Scraper) quote(err error) string {
	text := s.o.Redactor.Text(strings.Join(strings.Fields(err.Error()), " "))
	if len(text) > 240 {
		text = text[:240] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

// explainSearch words the failure to find "pprof" or "metrics" on any of the ports.
func (s *Scraper) explainSearch(ctx context.Context, what string, ports []target.Port, f *reach.Failure) Problem {
	if s.Target.IsLocal {
		return s.explainLocal(what, f)
	}
	if h := s.health(ctx, s.healthIn(s.Target.Pod)); h.gone || !h.running {
		return Problem{"the container is not running", s.seePod()}
	}
	var p Problem
	switch {
	case f.Guess && f.Kind <= reach.Slow:
		p = Problem{fmt.Sprintf("no %s found: %s", what, tried(ports)), s.enable(what)}
	case f.Kind == reach.Closed && f.Loopback && !f.Endpoint.Forwarded:
		p = Problem{
			fmt.Sprintf("%s on port %d listens only inside the pod", what, f.Endpoint.Port),
			"Set " + s.setting("--port-forward") + ", or capture live with `churnctl analyze`.",
		}
	case f.Kind <= reach.Absent:
		p = Problem{fmt.Sprintf("no %s on port %d: %s", what, f.Endpoint.Port, s.quote(f)), s.enable(what)}
	default:
		p = s.explain(what, f)
	}
	if list := tried(ports); len(ports) > 1 && f.Kind < reach.NoTunnel && !strings.HasSuffix(p.Reason, list) {
		p.Reason += "; " + list
	}
	if bad := s.Target.BadAnnotation; bad != "" {
		p.Reason += "; " + bad
	}
	return p
}

func tried(ports []target.Port) string {
	if len(ports) == 0 {
		return "the container names no port"
	}
	numbers := make([]string, len(ports))
	for i, p := range ports {
		numbers[i] = strconv.Itoa(p.Number)
	}
	return "tried port " + strings.Join(numbers, ", ")
}

// live reports whether the collector is the CLI, which has other flags than the daemon.
func (s *Scraper) live() bool { return !s.o.Routes.Direct }

// setting names a flag of the daemon, or of the CLI, as its user sets it.
func (s *Scraper) setting(flag string) string {
	if s.live() {
		return "`" + flag + "`"
	}
	return setting.Agent.Name(flag)
}

// profileAnyway says how to profile a pod that gives no pprof. The way that needs no restart comes first.
func (s *Scraper) profileAnyway() string {
	switch {
	case s.o.Sampler != nil:
		return "Turn " + enablePprof
	case s.live():
		return "Profile it with the node's sampler, which needs no restart (docs/sampler.md). Or turn " + enablePprof
	}
	return "Set " + s.setting("--sampler") + " to profile it from its node with no restart; docs/sampler.md has the rights " +
		"that this takes. Or turn " + enablePprof
}

func (s *Scraper) enable(what string) string {
	name := "`--" + what + "-port`"
	if !s.live() {
		name = "the pod annotation `churnctl.io/" + what + "-port`"
	}
	if what == "pprof" {
		return s.profileAnyway() + " If it is on already, name its port with " + name + "."
	}
	return "If the operator serves Prometheus metrics, name their port with " + name + "."
}

func (s *Scraper) seePod() string {
	return fmt.Sprintf("See why with `kubectl describe pod -n %s %s`.", s.Target.Pod.Namespace, s.Target.Pod.Name)
}

// explain words a failed request for "pprof" or "metrics".
func (s *Scraper) explain(what string, f *reach.Failure) Problem {
	if s.Target.IsLocal {
		return s.explainLocal(what, f)
	}
	p := Problem{Reason: fmt.Sprintf("%s on port %d failed: %s", what, f.Endpoint.Port, s.quote(f))}
	switch f.Kind {
	case reach.TunnelForbidden:
		p.Reason = "port-forward to the pod is forbidden"
		p.Advice = "Ask for the verbs get and create on `pods/portforward` in namespace " + s.Target.Pod.Namespace + "."
	case reach.NoTunnel:
		p.Reason = "port-forward to the pod failed: " + s.quote(f)
		p.Advice = "Check that `kubectl port-forward` works: the API server must be able to reach the pod's node."
	case reach.Blocked:
		p.Advice = fmt.Sprintf("Allow TCP port %d from the agent's pods in a NetworkPolicy in namespace %s, or set %s.",
			f.Endpoint.Port, s.Target.Pod.Namespace, s.setting("--port-forward"))
	case reach.Untrusted:
		p.Advice = "Add the pod's certificate authority to " + s.setting("--scrape-ca-file") + "."
	case reach.NoToken:
		p.Advice = "Check the metrics token; " + s.setting("--metrics-service-account") +
			" takes create on `serviceaccounts/token` and `subjectaccessreviews`."
	case reach.Withheld:
		p.Advice = "If the operator checks tokens with Kubernetes, grant its account create on `tokenreviews`. Otherwise give " + s.certificate() + "."
		if !setting.ByChart() {
			p.Advice += " A token in `--metrics-token-file` is shown to any operator."
		}
	case reach.Denied:
		p.Reason = fmt.Sprintf("port %d refuses requests for %s: %s", f.Endpoint.Port, what, s.quote(f))
		p.Advice = s.admit(what, f.Endpoint)
	case reach.TooLong:
		p.Advice = raiseWriteTimeout
	case reach.Slow:
		p.Advice = "The process may be starved of CPU or stuck. " + s.seePod()
	default:
		p.Advice = "Check that the container is up and that the port is right. " + s.seePod()
	}
	return p
}

func (s *Scraper) certificate() string {
	const certificate = "a client certificate that it trusts with "
	if !s.live() && setting.ByChart() {
		return certificate + s.setting("--scrape-cert-file")
	}
	return certificate + "`--scrape-cert-file` and `--scrape-key-file`"
}

func (s *Scraper) admit(what string, e reach.Endpoint) string {
	certificate := s.certificate()
	switch {
	case what == "pprof" && s.Target.IsLocal:
		return "Give " + certificate + "."
	case what == "pprof":
		return "Give " + certificate + ". " + s.profileAnyway()
	case e.Token:
		return "Grant the metrics token's account get on the nonResourceURL `/metrics`, or give " + certificate + "."
	case !e.TLS && !e.Forwarded:
		return "Serve the metrics over HTTPS: a token is never sent in the clear."
	case s.live():
		return "Save `kubectl create token ACCOUNT` to a file, for an account that may only get `/metrics`, and pass it as `--metrics-token-file`."
	}
	return "Set " + s.setting("--metrics-service-account") + ", or give " + certificate + "."
}
