package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// template is a piece of text that Kubernetes or its libraries write. Its literal parts are kept,
// and each of its groups is masked as the group's name says.
type template struct {
	// anchor is in every match, in lower case. It spares most texts the regular expression.
	anchor string
	// pattern is compiled when it is needed, since all of them would slow every start of the program.
	pattern func() *regexp.Regexp
}

var placeholders = strings.NewReplacer(
	`"`, `\\?"`, // A logger may have quoted the error once more.
	"{name}", `(?P<name>[^\s"\\]*)`,
	"{bare}", `(?P<name>[a-z0-9][a-z0-9.-]*)`,
	"{user}", `(?P<user>[^"\\]*)`,
	"{webhook}", `(?P<webhook>[^\s"\\]*)`,
	"{resource}", `(?P<resource>\b[A-Za-z][A-Za-z0-9./-]*)`,
	"{path}", `(?P<path>\b(?:spec|status|metadata)(?:\.[\w-]+|\[[^\]]*\])*)`,
	// Only the API server and client-go put a type in these places, so it is kept even if the capture lacks it.
	"{api}", `[a-z0-9./-]*`,
	"{kind}", `[A-Z][A-Za-z0-9]*`,
	"{verb}", `(?:`+strings.Join(verbs.sorted(), "|")+`)`,
)

// around makes a template of an anchor with patterns before and after it.
func around(before, anchor, after string) template {
	pattern := placeholders.Replace(before) + `(?i:` + regexp.QuoteMeta(anchor) + `)` + placeholders.Replace(after)
	return template{strings.ToLower(anchor), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

func phrases(texts ...string) (all []template) {
	for _, text := range texts {
		all = append(all, around(`\b`, text, `\b`))
	}
	return all
}

// watchedType is how an informer names what it watches. Of a Go type that is not an API's, the star stays.
const watchedType = `\b(?: \*?(?:v\d[a-z0-9]*|unstructured)\.{kind}| {api}, Kind={kind}| \*)?`

// apiErrors are the structured parts of the errors of the API server, client-go and the network.
var apiErrors = slices.Concat([]template{
	around(`{resource} "{name}" `, "is forbidden", ``),
	// Without the name or the colon, what looks like a resource may be a host.
	around(`{resource} `, "is forbidden", `:`),
	around(`{resource} "{name}" `, "not found", ``),
	around(`{resource} "{name}" `, "already exists", ``),
	around(`{resource} "{name}" `, "is invalid", ``),
	around(``, "Operation cannot be fulfilled on", ` {resource} "{name}"`),
	around(`(?:User "{user}" )?cannot {verb} `, "resource",
		` "{api}" in API group "{api}"(?: in the namespace "{name}"| at the cluster scope)?`),
	around(``, "admission webhook", ` "{webhook}"(?: denied the request)?`),
	around(``, "failed calling webhook", ` "{webhook}"`),
	around(``, "no matches for kind", `(?: "{kind}")?(?: in (?:version|group) "{api}")?`),
	around(``, "failed to list", watchedType),
	around(``, "failed to watch", watchedType),
	around(``, "conversion webhook for", `(?: {api}, Kind={kind})?`),
	around(`(?:violates|would violate) `, "PodSecurity", `(?: "(?:baseline|restricted):(?:latest|v1\.\d+)")?`),
	around(``, "exceeded quota", `(?:: {bare})?`),
	around(``, "failed quota", `(?:: {bare})?`),
	around(``, "Apply failed with", ` \d{1,3} conflicts?`),
	around(`(?:{path}: )?(?:Invalid|Required|Unsupported|Duplicate) `, "value", `\b`),
	around(`{path}: `, "Forbidden", `\b`),
	around(``, "status code", `:? [1-5]\d\d\b`),
}, phrases(
	"the object has been modified; please apply your changes to the latest version and try again",
	"the object has been modified", "the server could not find the requested resource", "Precondition failed",
	"the server has received too many requests", "the server is currently unable to handle the request",
	"Internal error occurred", "field is immutable", "object is being deleted", "because it is being terminated",
	"could not find the requested resource", "could not find", "is forbidden", "is invalid",
	"failed to get informer from cache", "failed to get informer", "if kind is a CRD",
	"forbidden", "Unauthorized", "not found", "already exists", "conflict", "too old resource version",
	"allowPrivilegeEscalation != false", "unrestricted capabilities", "runAsNonRoot != true", "seccompProfile",
	"restricted volume types", "host namespaces", "hostPath volumes",
	"context deadline exceeded", "context canceled", "connection refused", "connection reset by peer", "i/o timeout",
	"no such host", "no route to host", "dial tcp", "x509", "certificate signed by unknown authority",
	"Reconciler error", "Reconciling", "error syncing", "Unhandled Error", "Observed a panic", "client-side throttling",
	"leader election lost", "Pod was rejected",
))

// limitNotes are the annotations with which Kubernetes says where a limit came from.
var limitNotes = []template{
	around(``, "Pod resources updated by", ` {bare}`),
	around(``, "LimitRanger plugin set", ``),
	around(`(?:(?:cpu|memory|ephemeral-storage),? )+`, "limit", `(?: for (?:init )?container {bare})?`),
	around(`(?:(?:cpu|memory|ephemeral-storage),? )+`, "request", `(?: for (?:init )?container {bare})?`),
}

// scrapeNotes are the agent's own words for where it scraped, and for why that failed.
var scrapeNotes = slices.Concat([]template{
	around(`(?:no )?(?:pprof|metrics) `, "on port", ` \d{1,5}\b(?: failed| listens only inside the pod)?`),
	around(`no (?:pprof|metrics) `, "found", ``),
	around(``, "tried port", ` \d{1,5}(?:, \d{1,5})*\b`),
	around(`port \d{1,5} `, "refuses requests for", ` (?:pprof|metrics)`),
}, phrases(
	"pprof", "sampler", "pods/log", "the container is not running", "the container names no port",
	"port-forward to the pod is forbidden", "port-forward to the pod failed",
), apiErrors)
