// Churn-agent records a cluster's operators and changes, and sends them to a churn-server.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/churnctl/churnctl/agent"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := agent.Command().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "churn-agent:", err)
		os.Exit(1)
	}
}
