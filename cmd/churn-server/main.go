// Command churn-server stores what churn-agents collect, and finds the incidents in it.
package main

import (
	"os"

	"github.com/churnctl/churnctl/server"
)

func main() {
	if server.Command().Execute() != nil {
		os.Exit(1)
	}
}
