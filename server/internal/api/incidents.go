package api

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/history"
)

const (
	// maxSilenceDays makes a forgotten silence end.
	maxSilenceDays = 90
	maxReasonBytes = 1000
)

type incidents struct {
	churnv1.UnimplementedIncidentServiceServer
	history *history.History
	log     *slog.Logger
}

func (s *incidents) ListIncidents(ctx context.Context, req *churnv1.ListIncidentsRequest) (*churnv1.ListIncidentsResponse, error) {
	found, err := s.history.Incidents(scopeOf(ctx), req)
	if err != nil {
		return nil, err
	}
	faults, err := s.history.Faults(scopeOf(ctx), found)
	return &churnv1.ListIncidentsResponse{Incidents: found, Faults: faults}, err
}

func (s *incidents) ListSilences(ctx context.Context, req *churnv1.ListSilencesRequest) (*churnv1.ListSilencesResponse, error) {
	found, err := s.history.Incidents(scopeOf(ctx), &churnv1.ListIncidentsRequest{Cluster: req.GetCluster()})
	out := &churnv1.ListSilencesResponse{}
	for _, in := range found {
		if in.GetSilence() != nil {
			out.Silences = append(out.Silences, in.GetSilence())
		}
	}
	return out, err
}

func (s *incidents) Silence(ctx context.Context, req *churnv1.SilenceRequest) (*churnv1.SilenceResponse, error) {
	duration := time.Duration(req.GetDurationNano())
	if duration <= 0 || duration > maxSilenceDays*24*time.Hour {
		return nil, status.Errorf(codes.InvalidArgument, "a silence must expire within %d days, and %s was asked for", maxSilenceDays, duration)
	}
	if len(req.GetReason()) > maxReasonBytes {
		return nil, status.Errorf(codes.InvalidArgument, "the reason is too long: keep it to %d bytes", maxReasonBytes)
	}
	scope := scopeOf(ctx)
	in, err := s.history.Incident(scope, req.GetCluster(), req.GetFingerprint())
	if err != nil {
		return nil, err
	}
	silence := &churnv1.Silence{
		Fingerprint: in.GetFingerprint(), ExpiresUnixNano: time.Now().Add(duration).UnixNano(),
		Reason: req.GetReason(), Author: scope.Caller(),
	}
	if err := s.history.Ledger.SetSilence(in, silence); err != nil {
		return nil, history.Status(err)
	}
	s.log.Info("incident silenced", "fingerprint", in.GetFingerprint(), "caller", scope.Caller(), "duration", duration)
	return &churnv1.SilenceResponse{Silence: silence}, nil
}

func (s *incidents) Unsilence(ctx context.Context, req *churnv1.UnsilenceRequest) (*churnv1.UnsilenceResponse, error) {
	scope := scopeOf(ctx)
	in, err := s.history.Incident(scope, req.GetCluster(), req.GetFingerprint())
	if err != nil {
		return nil, err
	}
	if err := s.history.Ledger.SetSilence(in, nil); err != nil {
		return nil, history.Status(err)
	}
	s.log.Info("silence ended", "fingerprint", in.GetFingerprint(), "caller", scope.Caller())
	return &churnv1.UnsilenceResponse{}, nil
}
