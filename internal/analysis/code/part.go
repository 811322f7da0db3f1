package code

import (
	"regexp"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// traits are what a frame says about the stacks that it is in.
type traits uint32

const (
	operator traits = 1 << iota // the operator's own code
	library                     // anything but the runtime
	working                     // a queue's worker
	informing
	serving
	collecting
	assisting
	allocating
	observing   // serving our own scrape
	calling     // an HTTP or API client
	listening   // reading a watch as client-go does
	polling     // a channel operation or a yield
	handling    // running an informer's event handlers
	reconciling // the operator's own code, under a name that says so
	discovering // asking the API server what it serves
	joining     // waiting for a group of goroutines
	idling      // waiting on a condition, as a queue of any make does
	electing    // waiting to become the leader
	syncing     // waiting for the informers' first lists
	elided      // stands for the unknown middle of a cut stack
	examined    // set on every frame whose traits are known
	settingUp   // the first of setups; the others take the bits after it
)

// workerName is how client-go's sample controller, and most that copied it, name the worker's step.
var workerName = regexp.MustCompile(`(?i)^(processNext|process\w*Work_?Item)`)

// reconcileName is how operators name the work on one object, whatever queue they have.
var reconcileName = regexp.MustCompile(`(?i:reconcil)|^[sS]ync([A-Z]|$)`)

func (x *Index) traitsOf(id stacks.FrameID) traits {
	if int(id) < len(x.traits) && x.traits[id] != 0 {
		return x.traits[id]
	}
	var t traits
	name := x.Frame(id).Function
	switch {
	case name == ellipsis:
		t = elided
	case !isPlumbing(name):
		t = operator | library
		if outer, _, _ := strings.Cut(name, ".func"); x.workers[name] || x.workers[outer] || workerName.MatchString(method(name)) {
			t |= working
		}
		if reconcileName.MatchString(method(name)) {
			t |= reconciling
		}
	default:
		t = plumbingTraits(name)
	}
	x.traits = append(x.traits, make([]traits, max(0, int(id)+1-len(x.traits)))...)
	x.traits[id] = t | examined | setupTraits(name)
	return x.traits[id]
}

func plumbingTraits(name string) traits {
	switch {
	case strings.Contains(name, "/internal/controller.(*Controller") && containsAny(name, "processNextWorkItem", "reconcileHandler", ").Reconcile"):
		return library | working
	case strings.HasSuffix(name, "watch.(*StreamWatcher).receive"):
		return library | informing | listening
	// An informer that is not shared runs its handlers in its own goroutine.
	case containsAny(name, "client-go/tools/cache.(*processorListener)", "client-go/tools/cache.ResourceEventHandlerFuncs.On"):
		return library | informing | handling
	case strings.HasPrefix(name, "k8s.io/client-go/discovery"):
		return library | discovering
	case name == "sync.(*Cond).Wait":
		return library | idling
	case name == "sync.(*WaitGroup).Wait":
		return library | joining
	case strings.HasSuffix(name, "leaderelection.(*LeaderElector).acquire"):
		return library | electing
	case strings.HasSuffix(name, "client-go/tools/cache.WaitForCacheSync"):
		return library | syncing
	case strings.HasPrefix(name, "runtime.mallocgc"):
		// Go has had one such function for each class of size since 1.27.
		return allocating
	case containsAny(name, "client-go/tools/cache.(*Reflector)", "client-go/tools/cache.(*controller)",
		").waitingLoop", ").updateUnfinishedWork", "/priorityqueue.(*priorityqueue"):
		return library | informing
	case containsAny(name, "net/http/pprof.", "runtime/pprof.profileWriter", "runtime/trace.", "runtime.traceAdvance", "runtime.ReadTrace",
		"runtime.traceStartReadCPU", "promhttp.HandlerFor", "prometheus.(*Registry).Gather"):
		return library | observing
	case containsAny(name, "net/http.(*conn).serve", "serverConn).", "controller-runtime/pkg/webhook"):
		return library | serving
	case isClient(name) && verbs[method(name)] != Unknown, containsAny(name, "client-go/rest.(*Request).", "net/http.(*Client)."):
		return library | calling
	}
	switch name {
	case "runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge", "runtime._GC", "runtime.forcegchelper":
		return collecting
	case "runtime.gcAssistAlloc", "runtime.gcStart", "runtime.GC":
		return assisting
	case "runtime.selectgo", "runtime.selectnbrecv", "runtime.chanrecv", "runtime.chanrecv1", "runtime.chanrecv2", "runtime.Gosched":
		return polling
	}
	if pkg := stacks.Package(name); pkg == "runtime" || pkg == name || containsAny(pkg, "internal/runtime", "runtime/internal") {
		return 0
	}
	return library
}

// Kind is a use of CPU.
type Kind int

// The uses of CPU. The first four are work; the rest follows from it.
const (
	// Reconcile is a reconciler, called by a queue's worker.
	Reconcile Kind = iota
	// Goroutine is the operator's own code outside any queue.
	Goroutine
	// Handler is the operator's own code that an informer calls for each event.
	Handler
	// Serving is an HTTP server: webhooks, mostly.
	Serving
	Informers
	Client
	Collector
	Runtime
	// Cut stacks lost their root and could not be grafted.
	Cut
	// Scrape is the cost of being observed.
	Scrape
)

// Part is what CPU is spent for.
type Part struct {
	Kind Kind
	// Function is the reconciler of a Reconcile, and the outermost own function of a Goroutine or a Handler.
	Function string
}

// IsWork reports whether a part is work of its own rather than the overhead of some.
func (p Part) IsWork() bool { return p.Kind <= Serving }

func (p Part) String() string {
	if p.Function != "" {
		return stacks.Short(p.Function)
	}
	return [...]string{
		Reconcile: "controller", Goroutine: "goroutine", Handler: "event handlers",
		Serving: "webhooks and other requests", Informers: "informers and queues",
		Client: "API client", Collector: "garbage collection", Runtime: "Go runtime", Cut: "stacks without a root", Scrape: report.CapturePart,
	}[p.Kind]
}

// PartOf returns the use of a stack that is whole, or as whole as Graft could make it.
func (x *Index) PartOf(id stacks.ID) Part {
	switch f := x.factsOf(id); {
	case f.seen&observing != 0:
		return Part{Kind: Scrape}
	case f.seen&collecting != 0:
		return Part{Kind: Collector}
	case f.seen&working != 0 && f.entry != 0:
		return Part{Reconcile, x.Last(f.entry).Function}
	case f.seen&handling != 0 && f.entry != 0:
		return Part{Handler, x.Last(f.entry).Function}
	case f.seen&(informing|working) != 0:
		return Part{Kind: Informers}
	case f.seen&serving != 0:
		return Part{Kind: Serving}
	case f.seen&elided != 0 && x.root(id).Function == ellipsis:
		return Part{Kind: Cut}
	case f.entry != 0:
		return Part{Goroutine, x.Last(f.entry).Function}
	case f.seen&library != 0:
		return Part{Kind: Client}
	}
	return Part{Kind: Runtime}
}

func (x *Index) root(id stacks.ID) stacks.Frame {
	for caller, _ := x.Pop(id); caller != 0; caller, _ = x.Pop(id) {
		id = caller
	}
	return x.Last(id)
}
