package api

import (
	"context"
	"path"
	"runtime/debug"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/internal/client/protocol"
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

// gate registers services so that it stands before every call.
type gate struct {
	*grpc.Server
	Config
	requests *prometheus.CounterVec
}

// RegisterService wraps each handler, and takes a unary method as a stream of
// one message. An interceptor would run only after a unary request was read, so
// a stranger could make the server buffer messages of the full size.
func (g *gate) RegisterService(desc *grpc.ServiceDesc, service any) {
	guarded := *desc
	guarded.Methods, guarded.Streams = nil, slices.Clone(desc.Streams)
	for _, method := range desc.Methods {
		guarded.Streams = append(guarded.Streams, grpc.StreamDesc{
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
	for i, method := range guarded.Streams {
		name := "/" + desc.ServiceName + "/" + method.StreamName
		guarded.Streams[i].Handler = func(service any, stream grpc.ServerStream) error {
			return g.serve(name, stream, func(stream grpc.ServerStream) error { return method.Handler(service, stream) })
		}
	}
	g.Server.RegisterService(&guarded, service)
}

func (g *gate) serve(method string, stream grpc.ServerStream, handle func(grpc.ServerStream) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			g.Log.Error("a call panicked", "method", method, "panic", p, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "the server hit a bug: please report it, with the server's log")
		}
		g.requests.WithLabelValues(path.Base(method), status.Code(err).String()).Inc()
	}()
	right, ok := rights[method]
	if !ok {
		if right, ok = rights[path.Dir(method)]; !ok {
			return status.Errorf(codes.Internal, "%s has no access rule", method)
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
	return handle(admitted{stream, context.WithValue(ctx, scopeKey{}, scope)})
}

func credentialOf(ctx context.Context) auth.Credential {
	var c auth.Credential
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		c.Token = auth.Bearer(headers[0])
	}
	if names := metadata.ValueFromIncomingContext(ctx, protocol.ClusterHeader); len(names) > 0 {
		c.Cluster = names[0]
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
