package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/churnctl/churnctl/agent"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server"
)

// readLive captures, adds the source's files, and keeps the whole.
func (s *Source) readLive(ctx context.Context, emit Emit) error {
	f := s.flags
	options, err := s.captureOptions()
	if err != nil {
		return err
	}
	if err := s.findSubjects(ctx, &options); err != nil {
		return err
	}
	var records []*churnv1.Record
	collect := func(r *churnv1.Record) error {
		r.Cluster = options.Cluster // naming files beside a workload says that they are this cluster's
		records = append(records, r)
		return nil
	}
	if len(s.paths) > 0 {
		if err := s.readFiles(ctx, collect); err != nil {
			return err
		}
	}
	fromFiles := len(records)
	// An audit log among the files names the writers' service accounts.
	audit := slices.DeleteFunc(slices.Clone(records), func(r *churnv1.Record) bool { return r.GetAudit() == nil })
	options.Follow = func(watched []*churnv1.Record) []agent.Client { return s.clients(slices.Concat(audit, watched)) }

	var failure error
	err = withServer(ctx, func(conn *grpc.ClientConn) error {
		options.Conn = conn
		failure = f.capture(ctx, options)
		return client.Query(ctx, conn, &churnv1.QueryRequest{}, collect)
	})
	collected := slices.ContainsFunc(records[fromFiles:], isEvidence)
	switch {
	case err != nil:
		return err
	case errors.Is(failure, context.Canceled) && !collected:
		return ErrInterrupted
	case failure != nil && !collected:
		return failure
	case failure != nil:
		f.env.Progress(fmt.Sprintf("The capture ended early: %v", failure))
		_ = collect(gap(&churnv1.Gap{Stage: churnv1.Gap_STAGE_SCRAPE, Reason: "the capture ended early: " + failure.Error()}))
	}
	if err := checkAbsent(options, records); err != nil {
		return err
	}
	records = append(s.dropReplicas(records), s.subjectRecords(options.Cluster)...)
	if !s.Discard {
		if s.kept, err = f.env.keep(s.label(options), records); err != nil {
			f.env.Progress(fmt.Sprintf("The capture is not kept: %v", err))
		}
	}
	return emitAll(records, emit)
}

// ErrInterrupted is returned when Ctrl-C came before there was anything to analyse.
var ErrInterrupted = errors.New("interrupted before anything was collected")

// isEvidence tells a signal from a note about the capture itself.
func isEvidence(r *churnv1.Record) bool {
	return r.GetGap() == nil && r.GetCoverage() == nil
}

func (s *Source) captureOptions() (agent.CaptureOptions, error) {
	f := s.flags
	o := f.live
	cluster, err := f.Cluster()
	if err != nil {
		return o, err
	}
	o.Config, o.Cluster, o.Namespace = cluster.Config, cluster.Name, cluster.Namespace
	if f.allNamespaces {
		o.Namespace = ""
	}
	o.Selector, o.Workloads, o.Local = f.selector, s.workloadWords(), s.local
	o.Progress = f.env.Progress
	return o, nil
}

// label names a capture in a file's name.
func (s *Source) label(o agent.CaptureOptions) string {
	switch {
	case len(s.workloads) > 0:
		return s.workloads[0].Name
	case len(s.objects) > 0:
		return s.objects[0].Name
	case s.local.Given():
		return agent.LocalProcess
	case o.Namespace == "":
		return "all"
	}
	return o.Namespace
}

// capture runs the agent until it is done or the user interrupts. After a
// second interrupt, which ends ctx, it does not wait for the agent to deliver.
func (f *Flags) capture(ctx context.Context, o agent.CaptureOptions) error {
	capturing, release := f.env.Interrupts.Absorb(ctx)
	defer release()
	done := make(chan error, 1)
	go func() { done <- agent.Capture(capturing, o) }()
	select {
	case err := <-done:
		return err
	case <-capturing.Done():
		f.env.Progress("stopping, to analyse what was collected (Ctrl-C again quits)")
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// withServer runs a server on a temporary database. It listens in memory, so no other process can connect.
func withServer(ctx context.Context, use func(*grpc.ClientConn) error) error {
	dir, err := os.MkdirTemp("", "churnctl-")
	if err != nil {
		return fmt.Errorf("a capture needs a temporary folder: %w; set TMPDIR to one that you may write to", err)
	}
	defer os.RemoveAll(dir)

	listener := bufconn.Listen(protocol.ChunkBytes)
	conn, err := client.Dial(client.Options{Insecure: true, Dialer: func(ctx context.Context, _ string) (net.Conn, error) {
		return listener.DialContext(ctx)
	}})
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer listener.Close()
		served <- server.Run(serving, server.Options{DataDir: dir, Listener: listener, Insecure: true, Logger: slog.Default()})
	}()
	err = use(conn)
	_ = conn.Close()
	stop()
	if serveErr := <-served; err != nil && serveErr != nil && ctx.Err() == nil {
		return fmt.Errorf("the capture's temporary database failed: %w; set TMPDIR to a folder with free space", serveErr)
	}
	return err
}
