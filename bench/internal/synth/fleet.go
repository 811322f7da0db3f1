package synth

import (
	"math/rand/v2"
	"strconv"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// ReconcileRate is how many reconciles a busy operator makes each second.
const ReconcileRate = 7

// Fleet is what agents on their default schedule send of busy operators. The first one loops on a Widget's status.
type Fleet struct {
	Start     time.Time
	Operators int
	// LoopRate and OtherRate are in changes a second, and Fields is how many each changes.
	LoopRate, OtherRate, Fields int
	// OtherObjects take turns to change. With none, each change is to a new one.
	OtherObjects int

	programs []*Program
	random   *rand.Rand
	trace    *churnv1.Record
	// fields are those of the last change, which the next shares if it is alike.
	fields   []*churnv1.FieldChange
	fieldsOf likeness
}

// likeness is all that a change's fields depend on.
type likeness struct {
	manager             string
	version, nameLength int
}

// These are in seconds. Only the looping operator has bursts, each with a trace.
const profilePeriod, burstPeriod, traceSeconds = 300, 600, 10

// Second returns the records of one. They must be asked for in order, from zero.
func (f *Fleet) Second(second int) (records []*churnv1.Record) {
	for len(f.programs) < f.Operators {
		f.programs, f.random = append(f.programs, NewProgram(len(f.programs))), rand.New(rand.NewPCG(1, 0))
	}
	age := time.Duration(second) * time.Second
	at := f.Start.Add(age)
	for i, program := range f.programs {
		if (second+i)%15 == 0 {
			records = append(records, Metrics(Target(i, 0), at, age, f.reconcileRate(i)))
		}
		if (second+6*i)%profilePeriod == 0 {
			records = append(records, CPURecord(Target(i, 0), at, program.Profile(at)))
		}
	}
	records = append(records, f.loop(second, at)...)
	for i := range f.OtherRate {
		object, version := second*f.OtherRate+i, 1
		if f.OtherObjects > 0 {
			object, version = object%f.OtherObjects, 1+object/f.OtherObjects
		}
		when := at.Add(time.Second * time.Duration(i) / time.Duration(f.OtherRate))
		records = append(records, f.change("widget-"+strconv.Itoa(object), "stranger", version, when))
	}
	if second%30 == 29 {
		records = append(records, &churnv1.Record{TimeUnixNano: at.Add(-29 * time.Second).UnixNano(), Signal: &churnv1.Record_Coverage{
			Coverage: &churnv1.Coverage{EndUnixNano: at.Add(time.Second).UnixNano(), Everything: true},
		}})
	}
	return records
}

func (f *Fleet) reconcileRate(operator int) float64 {
	if operator == 0 {
		return float64(f.LoopRate)
	}
	return ReconcileRate
}

// loop returns a second of the loop's changes, and the trace that ends with it, if any.
func (f *Fleet) loop(second int, at time.Time) (records []*churnv1.Record) {
	intoBurst := second%burstPeriod - 60
	if intoBurst == 0 {
		t, _ := statusLoop(f.random, 0)
		t.StartUnixNano, t.DurationNano = at.UnixNano(), int64(traceSeconds*time.Second)
		f.trace = traceRecord(Target(0, 0), t)
	}
	for i := range f.LoopRate {
		when := at.Add(time.Duration((float64(i) + 0.8*f.random.Float64()) / float64(f.LoopRate) * 1e9))
		records = append(records, f.change("looping", "operator-0", second*f.LoopRate+i, when))
		if t := f.trace.GetTrace(); t != nil {
			returned := when.UnixNano() - t.GetStartUnixNano() - f.random.Int64N(2e6)
			t.Calls = append(t.Calls, &churnv1.Trace_Call{Goroutine: 7, StartOffsetNano: returned - 4e6, EndOffsetNano: returned})
		}
	}
	if intoBurst == traceSeconds-1 {
		records, f.trace = append(records, f.trace), nil
	}
	return records
}

// change moves a time, and gives each further field a new number.
func (f *Fleet) change(name, manager string, version int, at time.Time) *churnv1.Record {
	r, managers := Change(name, version, at), []string{manager}
	c := r.GetChange()
	c.Managers[0].Name, c.Fields[0].ManagersBefore, c.Fields[0].ManagersAfter = manager, managers, managers
	like := likeness{manager, version, len(name)}
	if like == f.fieldsOf {
		c.Fields = f.fields
		return r
	}
	for i := 1; i < f.Fields; i++ {
		value := func(version int) *churnv1.Value {
			n := version*i + len(name)
			hash := uint64(n+1) * 0x9e3779b97f4a7c15
			return &churnv1.Value{Text: strconv.Itoa(n), Hash: hash, UnorderedHash: hash, TimelessHash: hash}
		}
		c.Fields = append(c.Fields, &churnv1.FieldChange{
			Path: "status.shards.shard" + strconv.Itoa(i), Op: churnv1.FieldChange_OP_REPLACE, Before: value(version - 1), After: value(version),
			ManagersBefore: managers, ManagersAfter: managers,
		})
	}
	f.fields, f.fieldsOf = c.Fields, like
	return r
}
