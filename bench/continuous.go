package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/churnctl/churnctl/bench/internal/synth"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func init() { register(row{"continuous", 190, continuous}) }

var (
	lastRound    = regexp.MustCompile(`(?m)^churn_analysis_last_success_timestamp_seconds .*`)
	openIncident = regexp.MustCompile(`(?m)^churn_incident_open.*self-changing-value.* 1$`)
)

// continuous measures the server's own analysis, whose rounds come far faster here than once a minute.
func continuous(ctx context.Context, e *env) (results []result, err error) {
	for _, c := range []struct {
		rate, rounds int
		period       string
	}{{10, scale(e, 45, 3), "1s"}, {1000, scale(e, 6, 3), "10s"}} {
		r, err := analyseRounds(ctx, e, c.rate, c.rounds, c.period)
		if err != nil {
			return results, err
		}
		results = append(results, r)
	}
	return results, nil
}

func analyseRounds(ctx context.Context, e *env, rate, rounds int, period string) (result, error) {
	defer e.cleanUp()
	s, err := e.startServer(ctx, "--max-ingest-rate", "0", "--max-request-rate", "0", "--analysis-period", period)
	if err != nil {
		return result{}, err
	}
	agent, err := s.newSender(ctx, "agent")
	if err != nil {
		return result{}, err
	}
	f := newFleet(rate)
	if err := f.sendUntilNow(agent); err != nil {
		return result{}, err
	}
	before, err := s.Usage()
	if err != nil {
		return result{}, err
	}
	// heap has the most memory seen in each round.
	var heap []int64
	var metrics, last []byte
	for deadline, now := time.Now().Add(5*time.Minute), before; len(heap) <= rounds; {
		if err := errors.Join(pause(ctx, 100*time.Millisecond), f.sendUntilNow(agent)); err != nil {
			return result{}, err
		}
		if metrics, err = s.metrics(); err != nil {
			return result{}, err
		}
		if now, err = s.Usage(); err != nil {
			return result{}, err
		}
		if round := lastRound.Find(metrics); !slices.Equal(round, last) {
			heap, last = append(heap, 0), round
		} else if time.Now().After(deadline) || round == nil {
			return result{}, fmt.Errorf("the analysis has stopped: %s", s.Output())
		}
		heap[len(heap)-1] = max(heap[len(heap)-1], now.HeapBytes)
	}
	after, err := s.Usage()
	if err != nil {
		return result{}, err
	}
	if !openIncident.Match(metrics) {
		return result{}, errors.New("the server opened no incident for the loop")
	}
	third := rounds / 3
	return result{
		measure: fmt.Sprintf("Server analysing %d targets and %d changes a second", fleetTargets, rate), target: "under the chart's limit of 1 GiB", met: after.PeakBytes < 1<<30,
		got: fmt.Sprintf("%s of CPU a round, %s", seconds((after.CPU-before.CPU)/time.Duration(rounds)), mebibytes(after.PeakBytes)),
		beside: fmt.Sprintf("without mapped files, %s in the second third of %d rounds and %s in the last",
			mebibytes(slices.Max(heap[third:2*third])), rounds, mebibytes(slices.Max(heap[2*third:]))),
	}, nil
}

func (s *server) metrics() ([]byte, error) {
	reply, err := http.Get("http://" + s.address + "/metrics")
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}

const fleetTargets = 50

// reconcileRate is how many reconciles a generated busy operator makes each second.
const reconcileRate = 7

// fleet makes what agents on their default schedule would send of busy operators, from one window ago.
type fleet struct {
	start         time.Time
	seconds, rate int
	programs      []*synth.Program
}

func newFleet(rate int) *fleet {
	f := &fleet{start: time.Now().Add(-10 * time.Minute), rate: rate}
	for i := range fleetTargets {
		f.programs = append(f.programs, synth.NewProgram(i))
	}
	return f
}

func (f *fleet) sendUntilNow(agent *sender) error {
	for ; time.Since(f.start) > time.Duration(f.seconds+1)*time.Second; f.seconds++ {
		age := time.Duration(f.seconds) * time.Second
		at := f.start.Add(age)
		var batch []*churnv1.Record
		for i, program := range f.programs {
			if (f.seconds+i)%15 == 0 {
				batch = append(batch, synth.Metrics(synth.Target(i, 0), at, age, reconcileRate))
			}
			if (f.seconds+6*i)%300 == 0 {
				batch = append(batch, synth.CPURecord(synth.Target(i, 0), at, program.Profile(at)))
			}
		}
		// The first operator loops on one object, and the other objects change once.
		for i := range reconcileRate {
			r := synth.Change("looping", f.seconds*reconcileRate+i, at.Add(time.Duration(i)*time.Second/reconcileRate))
			c := r.GetChange()
			c.Managers[0].Name, c.Fields[0].ManagersBefore[0], c.Fields[0].ManagersAfter[0] = "operator-0", "operator-0", "operator-0"
			batch = append(batch, r)
		}
		for i := range f.rate - reconcileRate {
			batch = append(batch, synth.Change(fmt.Sprint("widget-", f.seconds*f.rate+i), 1, at))
		}
		batch = append(batch, &churnv1.Record{TimeUnixNano: at.UnixNano(), Signal: &churnv1.Record_Coverage{Coverage: &churnv1.Coverage{
			EndUnixNano: at.Add(time.Second).UnixNano(), Watched: []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget"}},
		}}})
		if err := agent.send(batch...); err != nil {
			return err
		}
	}
	return nil
}
