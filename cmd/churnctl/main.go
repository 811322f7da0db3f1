// Command churnctl finds out why a Kubernetes operator burns CPU.
package main

import (
	"os"

	"github.com/churnctl/churnctl/cli"
)

func main() { os.Exit(cli.Main()) }
