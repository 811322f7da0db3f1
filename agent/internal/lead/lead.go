// Package lead lets one of several agents work at a time, by a Lease.
package lead

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// DefaultDuration is the one that Kubernetes' own controllers use.
const DefaultDuration = 15 * time.Second

// Options configure Run.
type Options struct {
	Config *rest.Config
	// Namespace and Name are the Lease's.
	Namespace, Name string
	// Duration is how long the others wait for a leader that has gone silent.
	Duration time.Duration
	Logger   *slog.Logger
}

// Run calls work whenever this agent holds the Lease, until ctx ends. The
// context of work ends before another agent can take over. When work returns,
// the Lease is handed back and the agent stands again.
func Run(ctx context.Context, o Options, work func(context.Context)) error {
	o.Duration = cmp.Or(o.Duration, DefaultDuration)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Namespace == "" || o.Name == "" {
		return errors.New("the Lease needs a namespace and a name")
	}
	if o.Duration < time.Second || o.Duration%time.Second != 0 {
		return fmt.Errorf("the Lease's duration is %v: it must be a whole number of seconds", o.Duration)
	}
	config := rest.CopyConfig(o.Config)
	// One hanging request must leave time for another before the renewal is due.
	config.Timeout, config.QPS = max(o.Duration/3, time.Second), -1
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("configure the Lease client: %w", err)
	}
	// The random suffix keeps two agents on one host from both leading.
	host, _ := os.Hostname()
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(8)},
	}
	ctx = logr.NewContextWithSlogLogger(ctx, o.Logger)
	for {
		if err := term(ctx, o.Duration, lock, work); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(o.Duration / 3):
		}
	}
}

// term waits for the Lease, works, and hands it back. client-go's own
// ReleaseOnCancel would hand it back before the work has stopped.
func term(ctx context.Context, duration time.Duration, lock resourcelock.Interface, work func(context.Context)) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: duration, RenewDeadline: duration * 2 / 3, RetryPeriod: duration * 2 / 15,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("configure the election: %w", err)
	}
	campaign, resign := context.WithCancel(ctx)
	over := make(chan struct{})
	go func() {
		defer close(over)
		elector.Run(campaign)
	}()
	select {
	case leading := <-elected:
		work(leading)
	case <-over:
	}
	resign()
	<-over
	if elector.IsLeader() {
		release(context.WithoutCancel(ctx), lock)
	}
	return nil
}

// release spares the next leader the wait. If it fails, the Lease runs out.
func release(ctx context.Context, lock resourcelock.Interface) {
	// A renewal that was cancelled may still land, and cause one conflict.
	for range 2 {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return
		}
		record.HolderIdentity = ""
		if lock.Update(ctx, *record) == nil {
			return
		}
	}
}
