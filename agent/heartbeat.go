package agent

import (
	"context"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/churnctl/churnctl/internal/version"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	heartbeatPeriod = 30 * time.Second
	// farewellTimeout is short, so that an absent server does not hold up a pod that is stopping.
	farewellTimeout = 2 * time.Second
)

func (d *daemon) describe() *churnv1.Agent {
	name := os.Getenv("POD_NAME")
	if name == "" {
		name, _ = os.Hostname()
	}
	return &churnv1.Agent{
		Cluster: d.cluster, Node: d.node, Name: name, Version: version.String(),
		Scraping: d.has(scrapeRole), Watching: d.watching.Load(),
	}
}

// farewell tells the server that nothing is left in the spool. Without it the server records a gap.
func (d *daemon) farewell(ctx context.Context, server churnv1.IngestServiceClient) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	_, _ = server.Heartbeat(ctx, &churnv1.HeartbeatRequest{Agent: d.shipper.Agent(), SentUnixNano: time.Now().UnixNano(), Drained: true})
}

// heartbeat tells the server that this agent is alive. The watching agent also
// names every node, which shows the ones that have no agent, and the API groups that it cannot watch.
func (d *daemon) heartbeat(ctx context.Context, server churnv1.IngestServiceClient) {
	period := min(heartbeatPeriod, d.discovery)
	var nodes []string
	var listed time.Time
	for {
		beat, cancel := context.WithTimeout(ctx, heartbeatPeriod)
		request := &churnv1.HeartbeatRequest{Agent: d.shipper.Agent()}
		if request.Agent.Watching {
			if time.Since(listed) >= d.discovery {
				nodes, listed = d.nodes(beat), time.Now()
			}
			request.Nodes, request.Watch = nodes, d.watchState.Load()
		}
		request.SentUnixNano = time.Now().UnixNano()
		// The shipper already says what is wrong with the server.
		_, _ = server.Heartbeat(beat, request)
		cancel()
		select {
		case <-ctx.Done():
			return
		case <-d.news:
		case <-time.After(period):
		}
	}
}

func (d *daemon) beatNow() {
	select {
	case d.news <- struct{}{}:
	default:
	}
}

func (d *daemon) nodes(ctx context.Context) (names []string) {
	var list *metav1.PartialObjectMetadataList
	c, err := metadata.NewForConfig(d.config)
	if err == nil {
		list, err = c.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	}
	if err != nil {
		d.logger.Warn("cannot list nodes, so those without an agent go unnoticed", "error", err)
		return nil
	}
	for _, node := range list.Items {
		names = append(names, node.Name)
	}
	return names
}
