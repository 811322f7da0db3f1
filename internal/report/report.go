// Package report is what the analysis says. Its JSON is a public contract (docs/report.md):
// names are added, never changed. Every string in it may hold text from a
// cluster, so a renderer escapes them all.
package report

import (
	"time"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Schema names this version of the JSON.
const Schema = "churnctl.report.v1"

// Verdict is the answer in one word.
type Verdict string

// Only Unhealthy has findings.
const (
	Unhealthy    Verdict = "unhealthy"
	Healthy      Verdict = "healthy"
	Inconclusive Verdict = "inconclusive"
)

// Confidence is how well the evidence pins a finding down.
type Confidence string

// The confidences, from the best.
const (
	High   Confidence = "high"
	Medium Confidence = "medium"
	Low    Confidence = "low"
)

// Report is the result of one analysis.
type Report struct {
	Schema  string  `json:"schema"`
	Verdict Verdict `json:"verdict"`
	// Summary gives the reason for the verdict in one sentence.
	Summary string `json:"summary"`
	Cluster string `json:"cluster,omitempty"`
	// Window is the period that the data covers.
	Window Window `json:"window,omitzero"`
	// Findings come root cause first.
	Findings []Finding `json:"findings"`
	// Missing says what would sharpen the report, and how to get it.
	Missing []string `json:"missing"`
	// Remarks are worth knowing and accuse nobody.
	Remarks []string `json:"remarks"`
	// Processes come most wasteful first.
	Processes []Process `json:"processes"`
	// Churn lists what changed most, loop or not.
	Churn []Churn `json:"churn"`
	// Clients lists who loads the API server most, at fault or not.
	Clients []Client `json:"clients,omitempty"`
	// Capture is where the command kept a live capture.
	Capture string `json:"capture,omitempty"`
}

// Window is a period of time.
type Window struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Between returns the window between two times in Unix nanoseconds. It is zero if the start is unknown.
func Between(start, end int64) Window {
	if start == 0 {
		return Window{}
	}
	return Window{Start: time.Unix(0, start).UTC(), End: time.Unix(0, end).UTC()}
}

// Finding is one cause of wasted work.
type Finding struct {
	Cause      string     `json:"cause"`
	Confidence Confidence `json:"confidence"`
	// Summary says what happens in one sentence, without the pod's name.
	Summary string `json:"summary"`
	// Fix is for the maintainer. Mitigation is for the person on call, with its risk.
	Fix        string `json:"fix"`
	Mitigation string `json:"mitigation"`
	// Fingerprint stays the same when a loop comes back or its pod is replaced.
	Fingerprint string `json:"fingerprint"`
	// Source is the fingerprint of the finding that this one follows from.
	Source string `json:"source,omitempty"`
	// Window is when it was seen.
	Window Window `json:"window,omitzero"`

	// Pod is empty when no captured process is known to be the cause.
	Namespace  string `json:"namespace"`
	Pod        string `json:"pod"`
	Container  string `json:"container,omitempty"`
	Workload   string `json:"workload,omitempty"`
	Controller string `json:"controller,omitempty"`

	// Cores is all the CPU that would go away with the cause. It and the rates are zero when unknown.
	Cores            float64 `json:"cores"`
	PassesPerSecond  float64 `json:"passesPerSecond,omitempty"`
	SecondsPerPass   float64 `json:"cpuSecondsPerPass,omitempty"`
	ChangesPerSecond float64 `json:"changesPerSecond,omitempty"`

	Objects []Object `json:"objects"`
	// MoreObjects counts those that Objects has no room for.
	MoreObjects int `json:"moreObjects,omitempty"`
	// Change is one typical change of the first object.
	Change *Change `json:"change,omitempty"`
	// Loop lists the steps by which the loop closes; the last leads back to the first.
	Loop []string `json:"loop,omitempty"`

	// Defects are the lines of the checkout that are wrong, the likeliest first. NoDefect says why a search found none.
	Defects  []Defect `json:"defects,omitempty"`
	NoDefect string   `json:"noDefect,omitempty"`

	// RootCause is one observed stack, outermost first and without plumbing, or what equal Candidates share, or empty.
	RootCause []stacks.Frame `json:"rootCause"`
	// Helpers counts the frames at the end of RootCause that serve many writes, and so say little about this one.
	Helpers int `json:"helperFrames,omitempty"`
	// Call is the client method that RootCause ends in, such as "UpdateStatus".
	Call string `json:"call,omitempty"`
	// Basis says how RootCause was found: "24 calls and 25 events in a 4 s trace".
	Basis string `json:"rootCauseBasis,omitempty"`
	// Candidates are the other stacks that the data cannot rule out.
	Candidates [][]stacks.Frame `json:"candidates"`
	HotPath    []HotFrame       `json:"hotPath"`
	// Evidence comes most telling first.
	Evidence []string `json:"evidence"`
	// Victims are the pods, as namespace/name, that this cause keeps busy.
	Victims []string `json:"victims,omitempty"`
}

// Object is an API object that drives a finding.
type Object struct {
	APIVersion string   `json:"apiVersion,omitempty"`
	Kind       string   `json:"kind"`
	Namespace  string   `json:"namespace"`
	Name       string   `json:"name"`
	Fields     []string `json:"fields"`
	// Writers are field managers. Users are who the audit log names.
	Writers []string `json:"writers"`
	Users   []string `json:"users,omitempty"`
	Changes int      `json:"changes,omitempty"`
	// Owner is the object's controller, as Kind/name.
	Owner string `json:"owner,omitempty"`
}

// Change is a field before and after one write. An absent value is empty.
type Change struct {
	Field  string `json:"field"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// HotFrame is a step of the path that most CPU takes. Each calls the next.
type HotFrame struct {
	stacks.Frame
	// Share is of the process's CPU, from 0 to 1.
	Share float64 `json:"share"`
}

// Process is one captured container.
type Process struct {
	Namespace   string  `json:"namespace"`
	Pod         string  `json:"pod"`
	Container   string  `json:"container,omitempty"`
	Workload    string  `json:"workload,omitempty"`
	Image       string  `json:"image,omitempty"`
	ImageDigest string  `json:"imageDigest,omitempty"`
	Leader      bool    `json:"leader,omitempty"`
	Deleted     bool    `json:"deleted,omitempty"`
	Verdict     Verdict `json:"verdict"`
	// Window runs from its first signal to its last.
	Window Window `json:"window,omitzero"`
	// Causes are those of the findings in this process.
	Causes          []string `json:"causes,omitempty"`
	Cores           float64  `json:"cores"`
	WastedCores     float64  `json:"wastedCores"`
	LimitCores      float64  `json:"limitCores,omitempty"`
	PassesPerSecond float64  `json:"passesPerSecond,omitempty"`
	// Versions maps "go", "controller-runtime" and "client-go" to the versions seen.
	Versions map[string]string `json:"versions,omitempty"`
	// Signals names what was captured, such as "4 CPU profiles from pprof".
	Signals []string `json:"signals"`
	// Controllers account for its reconciles, the busiest first.
	Controllers []Controller `json:"controllers"`
	// UnexplainedCores is the CPU that no change, timer or request accounts for.
	UnexplainedCores float64 `json:"unexplainedCores"`
	// Doubts say what keeps a process without findings from being called healthy.
	Doubts []string `json:"doubts,omitempty"`
	// Split divides the CPU among controllers, informers, garbage collection and the rest.
	Split   []Part     `json:"split,omitempty"`
	HotPath []HotFrame `json:"hotPath,omitempty"`
}

// Part is a share of a process's CPU.
type Part struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"`
}

// Churn is an object that changes often.
type Churn struct {
	Object
	ChangesPerSecond float64 `json:"changesPerSecond,omitempty"`
	BytesPerSecond   float64 `json:"bytesPerSecond,omitempty"`
	// RequestsPerSecond counts the audit log's writes to it.
	RequestsPerSecond float64 `json:"requestsPerSecond,omitempty"`
	// Cause is set when a finding names the object.
	Cause string `json:"cause,omitempty"`
}

// Client is a user of the audit log, a field manager of the watch, or both.
type Client struct {
	User      string `json:"user,omitempty"`
	Manager   string `json:"manager,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	// These two come from the audit log.
	RequestsPerSecond float64 `json:"requestsPerSecond,omitempty"`
	WritesPerSecond   float64 `json:"writesPerSecond,omitempty"`
	// These two come from the watch.
	ChangesPerSecond float64 `json:"changesPerSecond,omitempty"`
	BytesPerSecond   float64 `json:"bytesPerSecond,omitempty"`
}
