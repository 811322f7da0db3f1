// Command bench measures churnctl against its targets, beside its peers in the
// same run, and prints the table. Run it from the repository's root:
//
//	go run ./bench [flags] [ROW...]
//
// docs/performance.md gives each row's method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

func main() {
	e := &env{binaries: map[string]string{}}
	flag.StringVar(&e.recordings, "recordings", "../shared", "the `folder` with series/olm and incidents")
	flag.StringVar(&e.checkout, "checkout", ".", "the `folder` that the row source searches")
	flag.StringVar(&e.capture, "capture", "examples/unstable-order.churn", "a `capture` of a fault of the operator in -checkout")
	flag.StringVar(&e.earlier, "earlier", "", "an earlier release's churn-server `binary`, which the row ingest must keep up with")
	flag.BoolVar(&e.quick, "quick", false, "use small counts, to try the rows out; the figures mean little")
	flag.BoolVar(&e.keep, "keep", false, "keep the inputs and binaries, to profile with")
	skip := flag.String("skip", "", "`rows` to leave out, with commas between them")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./bench [flags] [ROW...]\n\nA row is named in full, by its first words, or as made or recorded. Without any, all run.")
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "\nRows:", strings.Join(rowNames(), " "))
	}
	flag.Parse()
	if err := run(e, flag.Args(), strings.FieldsFunc(*skip, func(r rune) bool { return r == ',' })); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(e *env, names, skip []string) error {
	picked, err := pick(names, skip)
	if err != nil {
		return err
	}
	if _, err := os.Stat("bench/main.go"); err != nil {
		return errors.New("run this from the repository's root")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if e.dir, err = os.MkdirTemp("", "churnctl-bench-"); err != nil {
		return err
	}
	if e.keep {
		fmt.Fprintln(os.Stderr, "Keeping", e.dir)
	} else {
		defer os.RemoveAll(e.dir)
	}
	t := newTable(e.quick)
	for _, r := range picked {
		if ctx.Err() != nil {
			break
		}
		start := time.Now()
		fmt.Fprintf(os.Stderr, "%s... ", r.name)
		results, err := r.run(ctx, e)
		e.cleanUp()
		fmt.Fprintln(os.Stderr, time.Since(start).Round(time.Second))
		t.add(r.name, results, err)
	}
	t.print(os.Stdout)
	return errors.Join(ctx.Err(), t.verdict())
}
