// Command churn-server stores what churn-agents collect, and finds the incidents in it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/churnctl/churnctl/server"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if server.Command().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}
