package api

import (
	"context"
	"path"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

// rights says what a method needs or, failing that, its service. What is not listed is refused.
var rights = map[string]auth.Right{
	churnv1.IngestService_Ingest_FullMethodName:          auth.Write,
	churnv1.IngestService_Heartbeat_FullMethodName:       auth.Write,
	churnv1.QueryService_Query_FullMethodName:            auth.Read,
	churnv1.QueryService_ListTargets_FullMethodName:      auth.Read,
	churnv1.QueryService_ListImages_FullMethodName:       auth.Read,
	churnv1.IncidentService_ListIncidents_FullMethodName: auth.Read,
	churnv1.IncidentService_ListSilences_FullMethodName:  auth.Read,
	churnv1.IncidentService_Silence_FullMethodName:       auth.Silence,
	churnv1.IncidentService_Unsilence_FullMethodName:     auth.Silence,
	churnv1.BackupService_Backup_FullMethodName:          auth.Backup,
	"/grpc.health.v1.Health":                             auth.Read,
	"/grpc.reflection.v1.ServerReflection":               auth.Read,
	"/grpc.reflection.v1alpha.ServerReflection":          auth.Read,
}

// gate stands before every call.
type gate struct {
	Config
	requests *prometheus.CounterVec
}

func (g *gate) intercept(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer func() {
		if p := recover(); p != nil {
			g.Log.Error("a call panicked", "method", info.FullMethod, "panic", p, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "the server hit a bug: please report it, with the server's log")
		}
		g.requests.WithLabelValues(path.Base(info.FullMethod), status.Code(err).String()).Inc()
	}()
	right, ok := rights[info.FullMethod]
	if !ok {
		if right, ok = rights[path.Dir(info.FullMethod)]; !ok {
			return status.Errorf(codes.Internal, "%s has no access rule", info.FullMethod)
		}
	}
	ctx := stream.Context()
	scope, err := g.Guard.Admit(ctx, credentialOf(ctx), right)
	if err != nil {
		return err
	}
	// A fleet of agents shares one name, so writers are limited by bytes instead.
	if right != auth.Write {
		end, err := g.Quota.Begin(scope.Caller())
		if err != nil {
			return err
		}
		defer end()
	}
	return handle(service, admitted{stream, context.WithValue(ctx, scopeKey{}, scope)})
}

func credentialOf(ctx context.Context) auth.Credential {
	var c auth.Credential
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		c.Token = auth.Bearer(headers[0])
	}
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			c.Chain = info.State.PeerCertificates
		}
	}
	return c
}

type scopeKey struct{}

func scopeOf(ctx context.Context) *auth.Scope { return ctx.Value(scopeKey{}).(*auth.Scope) }

type admitted struct {
	grpc.ServerStream
	ctx context.Context
}

func (a admitted) Context() context.Context { return a.ctx }

// streamsOnly registers unary methods as streams of one message, which is the
// same on the wire. gRPC reads a unary request before any interceptor runs, so
// a stranger could otherwise make the server buffer messages of the full size.
type streamsOnly struct{ server *grpc.Server }

func (s streamsOnly) RegisterService(desc *grpc.ServiceDesc, service any) {
	streams := *desc
	streams.Methods, streams.Streams = nil, append([]grpc.StreamDesc(nil), desc.Streams...)
	for _, method := range desc.Methods {
		streams.Streams = append(streams.Streams, grpc.StreamDesc{
			StreamName: method.MethodName,
			Handler: func(service any, stream grpc.ServerStream) error {
				reply, err := method.Handler(service, stream.Context(), stream.RecvMsg, nil)
				if err != nil {
					return err
				}
				return stream.SendMsg(reply)
			},
		})
	}
	s.server.RegisterService(&streams, service)
}
