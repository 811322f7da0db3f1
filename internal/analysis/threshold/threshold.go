// Package threshold holds every number on which a verdict rests, each with its unit and its reason.
// The statistics that pick a pod or a line among several are not here, since they decide no verdict.
package threshold

// What it takes to believe a pattern.
const (
	// Mostly is the share of a field's changes that must show a pattern. The rest may be real edits.
	Mostly = 0.7
	// Returning is the share of changes that must restore an earlier value. In a fight one side always
	// does, which is half of the changes, while the other may bring a new value each time.
	Returning = 0.4
	// Party is the share of a field's changes from which a writer takes part, and is no visitor.
	Party = 0.2
	// Repeats is how many changes make a repetition: three turns of A, B. Fewer can be a repair.
	Repeats = 6
	// Turns is the same for a person and a controller on one spec field. Kubernetes and an operator need only undo each other once.
	Turns = 4
	// Restarts is the same for rollouts that bring nothing new. Each kills Pods, and one or two may be asked for.
	Restarts = 3
	// Lives is how many UIDs one name must have had. An upgrade or a retry gives it two or three.
	Lives = 4
	// Leaked is by how many watches or handlers a process must grow, a few at a time. One new informer adds one of each.
	Leaked = 4
	// Children is how many new children of one owner are more than a usual set of parts.
	Children = 10
	// ShortLife is, in seconds, too short for a child to have been of use. A Pod takes longer to start.
	ShortLife = 2
	// Lasting is, in seconds, longer than objects take to settle after one change.
	Lasting = 30
	// StartUp is, in seconds, longer than a process mostly takes to start its informers and go through its objects.
	StartUp = 60
	// Persisting is, in seconds, longer than one burst of requests takes, such as the pages of a long list.
	Persisting = 15
	// Settling is, in seconds, how long one change takes to go through a few controllers.
	Settling = 2
	// LongRun is how many repetitions are too many for settling, even if they then stop.
	LongRun = 50
)

// What one change from outside may fairly cause.
const (
	// WritesPerChange is in writes to one field: "started", "done" and one retry. Up to twice as
	// many are neither explained nor a loop.
	WritesPerChange = 3
	// ReconcilesPerChange counts the reconcile for the change and those for its echoes.
	ReconcilesPerChange = 5
	// ReconcilesPerEcho is the same for an operator's own write, which may be seen by its watch and its owner's.
	ReconcilesPerEcho = 2
	// UpdatesPerChange is in idempotent updates: each of those reconciles may send a handful.
	UpdatesPerChange = 25
	// ReadsPerChange is in reads of one resource: one for each of those reconciles.
	ReadsPerChange = 5
	// AdmissionsPerChange allows for a mutating and a validating call, and for a dry run or a retry.
	AdmissionsPerChange = 4
	// KeysPerChange is how many keys one event may wake through a mapped watch, if nothing counts the keys.
	KeysPerChange = 100
	// EventCPU is, in seconds, ample for decoding one watch event and running its handlers.
	EventCPU = 0.005
	// RequestCPU is, in seconds, ample for building one request and decoding its reply.
	RequestCPU = 0.003
	// OrdinaryCPU is, in seconds, ample for a reconcile or an admission that nobody counted.
	OrdinaryCPU = 0.05
)

// How a loop differs from a timer.
const (
	// Occupied is the share of time in reconciles from which one follows the other. A key that wakes
	// itself waits only for its event to come back, and a key on a timer waits nearly all the time.
	Occupied = 0.4
	// Saturated is the share of time in reconciles from which a queue has no room to catch up.
	Saturated = 0.8
	// BackToBack is, in seconds, a shorter period than anybody gives a heartbeat.
	BackToBack = 0.08
	// RoundTrip is, in seconds, enough for a write, its event and a short reconcile on a busy cluster.
	RoundTrip = 0.25
	// TimerError is the share by which a timer's measured period may miss its setting.
	TimerError = 0.025
	// InStep is the share by which two rates may differ and still be one for one. Their windows differ a little.
	InStep = 0.15
)

// Shares that divide one explanation from another.
const (
	// Most is the share from which something is the rule: of reconciles that fail, or of the CPU in one step.
	Most = 0.5
	// NearlyAll is the share from which the rest is only the edge of a window: of a span that a watch
	// or an audit log covers, or of reconciles that ask for the next.
	NearlyAll = 0.8
	// Few is the share under which something cannot be the reason for the whole.
	Few = 0.2
	// Steady is the share of its average rate that a counter keeps in its last third, unless it was a burst.
	Steady = 0.4
	// Conflicts is the share of updates refused with 409 that makes a storm. One write in three that
	// always loses gives a third, and a busy, healthy operator loses about a tenth.
	Conflicts = 0.25
	// Collecting is the collector's share of the CPU that makes pressure. Operators in a loop measure 15 to 25%.
	Collecting = 0.4
	// Allocating is the allocator's share of a step's CPU from which the step builds things. A checksum has next to none.
	Allocating = 0.05
	// HeapAtLimit is the share of GOMEMLIMIT from which that limit, and not GOGC, starts the collections.
	HeapAtLimit = 0.7
	// AtLimit and OverLimit bound, as shares of a CPU limit, the use of a process that it holds down.
	// Well above the limit, it is not enforced.
	AtLimit, OverLimit = 0.85, 1.1
)

// The least that a finding must cost. Below these it is a remark, or nothing.
const (
	// Cores is the least wasted CPU. It is about what a controller at rest uses while it is scraped.
	Cores = 0.02
	// LoopRate is, in changes a second, the slowest loop of one writer. A fight counts at any pace.
	LoopRate = 0.2
	// QuickLoopRate is, in changes a second, the slowest loop that is inferred from an idle worker.
	QuickLoopRate = 2
	// ChildRate is in pointless changes a second of an operator's children, on a timer. Each is stored, and wakes all who watch it.
	ChildRate = 1
	// ReconcileRate is in needless reconciles a second, however cheap: each is logged, timed and counted.
	ReconcileRate = 3
	// RequestRate is in needless requests a second. It is most of client-go's default budget of five.
	RequestRate = 4
	// ListRate is in needless lists a second by one client, and GetRate the same for single objects, which cost far less.
	ListRate, GetRate = 1, 10
	// ListBytes is in bytes a second of lists whose clients are unknown. It is a thousand small objects.
	ListBytes = 1e6
	// AdmissionRate is in needless admissions a second. Each holds up somebody's write.
	AdmissionRate = 2
	// Failures is how many failed reconciles are no accident, and ConflictCount the same for conflicts.
	Failures, ConflictCount = 3, 5
	// ConflictRate is in refused updates a second.
	ConflictRate = 0.3
)

// When work is too frequent, too expensive or too late.
const (
	// TightPeriod is, in seconds, the longest period of one key that is polling and not a resync.
	// Backoff takes a failing key past it within a few seconds.
	TightPeriod = 2
	// Retries is how many failures of one key show whether their gaps grow.
	Retries = 8
	// LongestBackoff is, in seconds, the ceiling of client-go's backoff. No burst of failures lasts longer.
	LongestBackoff = 1000
	// SlowResync is, in seconds, the period of one key from which rewriting its objects is routine.
	SlowResync = 12
	// UncountedRate is, in reconciles a second, too much for a timer whatever the number of keys:
	// it would take a thousand of them on a period of 30 s.
	UncountedRate = 33
	// UncountedUpdateRate is the same for updates that change nothing. It is all of controller-runtime's old budget.
	UncountedUpdateRate = 20
	// UncountedRetryRate is the same for failures. Keys that back off would have to be hundreds, and new.
	UncountedRetryRate = 5
	// ExpensiveCPU is in seconds for one reconcile. One that reads a cache and writes a few objects takes half.
	ExpensiveCPU = 0.02
	// ThrottledCPU is the same under a CPU limit that binds. Below it the limit is what needs changing.
	ThrottledCPU = 0.25
	// ExpensiveReads is in requests for one reconcile, which should read from a cache.
	ExpensiveReads = 25
	// StepCores is the least CPU for which an expensive step or the collector is worth a finding.
	StepCores = 0.05
	// HeavyCores is the CPU from which one step is worth a finding even if all its work is asked for and on time.
	HeavyCores = 0.5
	// SpinningCores is the CPU of a goroutine that never blocks: one core, or this much on a crowded node.
	SpinningCores = 0.2
	// StarvedCores is the least that such a goroutine gets on a node that is badly overloaded.
	StarvedCores = 0.04
	// SpinningBytes is in bytes allocated for each second of CPU. Handling events takes twenty times as many.
	SpinningBytes = 5e6
	// Collections is how many must fall in a window. Go forces one every two minutes.
	Collections = 3
	// ShortWatch is, in seconds, a tenth of the least time for which an informer keeps a watch open.
	ShortWatch = 30
	// LongWait is, in seconds, a time in the queue that the owner of an object would notice.
	LongWait = 10
	// LongDrain is, in seconds, longer than the burst after a restart should take to work off.
	LongDrain = 300
	// LongReconcile is, in seconds, longer than a reconcile should hold a worker that others wait for.
	LongReconcile = 60
)

// What may be left unexplained in a process that is called healthy.
const (
	// UnexplainedCores is the CPU. It is a few times what leader election and idle watches use.
	UnexplainedCores = 0.05
	// UnexplainedRate is in reconciles a second, of one controller.
	UnexplainedRate = 1
	// RestingCores is the CPU under which uncounted requests are too few to matter, at a millisecond or two each.
	RestingCores = 0.01
	// Glimpse is, in seconds, too short a look at a process that then went away.
	Glimpse = 10
	// Catches is how many of a user's requests the samples of the running ones must find. Chance finds an informer's start in one or two.
	Catches = 3
	// Snapshots is how many goroutine profiles tell a state from an accident.
	Snapshots = 5
	// Samples is how many CPU samples it takes to speak of shares.
	Samples = 10
)
