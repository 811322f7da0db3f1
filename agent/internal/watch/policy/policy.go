// Package policy decides which objects deserve a full watch, and pairs the
// bodies that such a watch brings with the events of the metadata-only one.
//
// The metadata-only watch never stops, and it alone says what happened and in
// what order. A full watch only upgrades its events, so opening or closing one
// can neither lose nor double a change. A full watch starts a little in the
// past, so that even the change that made an object hot is compared whole.
//
// The package does no I/O and reads no clock. It is not safe for concurrent use.
package policy

import (
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// memory is how long a change counts. A full watch rewinds no further,
	// which keeps it well inside the API server's 75 s of history.
	memory = 30 * time.Second
	// hotAt is the heat of a second change within memory: 1 + 1/e.
	hotAt = 1.36
	// veryHotAt is more heat than the start of a pod or a rollout gives one object.
	veryHotAt = 8
	// remembered names cover memory at a thousand changes a second.
	remembered = 1 << 15
	// patience is how long an event waits for its body, and a body for its event.
	patience = 3 * time.Second
	// While more than maxHeld bytes wait in all, a feed that holds over fairHeld stops waiting.
	maxHeld    = 4 << 20
	fairHeld   = 256 << 10
	maxFollows = 64
)

// Event is one watch event.
type Event struct {
	// At is its time of arrival.
	At              time.Time
	Type            churnv1.Change_Type
	Namespace, Name string
	// Version is the resourceVersion, or zero where that is no number.
	Version uint64
	// Owner is the controller, else the first owner, else zero.
	Owner Owner
	JSON  string
	// Whole says that JSON holds more than the metadata.
	Whole bool
}

// Owner is an owner reference.
type Owner struct{ APIVersion, Kind, Name string }

// Actions carry out the decisions about one feed. They must not call back into the policy.
type Actions interface {
	// Open starts a full watch, whose events go to Feed.Body, and Close ends it.
	Open(*Follow)
	Close(*Follow)
	// Report is called once for each event given to Feed.Event, in order.
	Report(Event)
	// Seed supplies the body of an object's last reported event, which went without.
	Seed(Event)
	// Sample asks to keep the object of an event whole. The event may lack the body.
	Sample(Event)
	// SampleOwner asks to keep the owner of an event's object whole.
	SampleOwner(Event)
}

// Policy holds the limits that all feeds share.
type Policy struct {
	names *simplelru.LRU[name, *history]
	// active are the feeds that may have something waiting or followed.
	active  []*Feed
	follows int
	held    int
	opens   *rate.Limiter
	bytes   *rate.Limiter
}

// name leaves out the UID, so that an object stays hot across re-creations.
type name struct {
	feed *Feed
	// ownerKind is set when the name is an owner's, whose heat counts new children.
	ownerKind, namespace, name string
}

// history is what is known of a name.
type history struct {
	heat    heat
	version uint64
	// bare is the version of the last reported event, if that lacked a body.
	bare    uint64
	sampled int64 // Unix seconds
	// large says that the object has lost a follow to the budget.
	large bool
}

// heat counts events, each fading with time.
type heat struct {
	value float64
	at    int64
}

func (h heat) get(now time.Time, fade time.Duration) float64 {
	return h.value * math.Exp(-float64(max(now.UnixNano()-h.at, 0))/float64(fade))
}

func (h *heat) add(now time.Time, fade time.Duration, n float64) {
	*h = heat{h.get(now, fade) + n, now.UnixNano()}
}

// New returns a policy that has seen nothing.
func New() *Policy {
	// NewLRU fails only on a size below one.
	names, _ := simplelru.NewLRU[name, *history](remembered, nil)
	return &Policy{
		names: names,
		opens: rate.NewLimiter(2, maxFollows),
		bytes: rate.NewLimiter(bodyBytesPerSecond, bodyBytesBurst),
	}
}

func (p *Policy) history(n name) (h *history, known bool) {
	if h, known = p.names.Get(n); !known {
		h = &history{}
		p.names.Add(n, h)
	}
	return h, known
}

// Tick gives up on late bodies and ends the follows that went cold. Call it
// about once a second.
func (p *Policy) Tick(now time.Time) {
	kept := p.active[:0]
	for _, f := range p.active {
		f.tick(now)
		if f.active = len(f.waiting)+len(f.follows)+len(f.early) > 0; f.active {
			kept = append(kept, f)
		}
	}
	clear(p.active[len(kept):])
	p.active = kept
}

// Flush ends every follow and reports all that was waiting.
func (p *Policy) Flush() {
	for _, f := range p.active {
		f.Flush()
	}
}
