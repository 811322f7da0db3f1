// Command churn-server stores what churn-agents collect, and finds the incidents in it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no authorities with which to verify S3.

	"github.com/churnctl/churnctl/server"
	"github.com/churnctl/churnctl/storage/fleet"
)

func main() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if server.Command(connect).ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

func connect(ctx context.Context, o server.FleetOptions) (server.Fleet, error) {
	return fleet.Open(ctx, fleet.Options{
		Bucket: o.Bucket, Database: o.Database, MaxAge: o.Retention, Logger: o.Logger, NoUpkeep: o.NoUpkeep, MustExist: o.MustExist,
	})
}
