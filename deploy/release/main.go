// Command release makes all that a release consists of: the programs for each
// system, a krew manifest, the image, the packaged chart and their checksums.
// It uploads nothing but the image, and that only if asked.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/pflag"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

func main() {
	r := &release{root: ".", log: os.Stderr}
	pflag.StringVar(&r.repository, "push", "", "push the image to this `repository`, and name it in the chart")
	pflag.StringSliceVar(&r.platforms, "platforms", platforms, "the `systems` to build for; the image takes those of Linux")
	pflag.StringVar(&r.downloadURL, "download-url", "", "the `address` under which krew will find the archives (default: the project's release page)")
	pflag.StringVar(&r.out, "out", "dist", "the `folder` for the files")
	pflag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := errors.New("it takes no arguments: see --help")
	if pflag.NArg() == 0 {
		err = r.make(ctx, goreleaserYAML)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}
