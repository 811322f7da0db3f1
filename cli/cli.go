// Package cli is the churnctl command. Each subcommand is one file with an
// options struct, a constructor and a run method; the work is done elsewhere.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/churnctl/churnctl/cli/internal/interrupt"
	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// The exit codes. 2 is left to Go's panic.
const (
	exitOK           = 0
	exitError        = 1
	exitUnhealthy    = 3
	exitInconclusive = 4
	exitInterrupted  = 130
)

// cleanUpTime is how long an interrupted command gets to remove its temporary files.
const cleanUpTime = 3 * time.Second

// exitCode is an error that only sets the exit code: the report has said the rest.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// app is what commands need of the process.
type app struct {
	source.Env
	stdout, stderr io.Writer
	getenv         func(string) string
	// program is how the user calls us: "churnctl" or "kubectl churn".
	program string
	debug   bool
}

// Level silences the libraries unless --debug is given: their failures reach the user as errors and gaps.
func (a *app) Level() slog.Level {
	if a.debug {
		return slog.LevelDebug
	}
	return math.MaxInt
}

// Main runs churnctl on the process's arguments, streams and signals, and returns its exit code.
// Under the name kubectl-churn it is a kubectl plugin, and under the name
// kubectl_complete-churn that plugin's completion.
func Main() int {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)

	a := newApp(os.Stdin, os.Stdout, os.Stderr)
	// klog's logger may only be set before anything runs.
	slog.SetDefault(slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: a})))
	klog.SetSlogLogger(slog.Default())
	args := os.Args[1:]
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case "kubectl_complete-churn":
		args = append([]string{"__complete"}, args...)
		fallthrough
	case "kubectl-churn":
		a.program = "kubectl churn"
	}
	return a.run(args, signals)
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{stdout: stdout, stderr: stderr, getenv: os.Getenv, program: "churnctl"}
	a.Env = source.Env{Stdin: stdin, Progress: a.notice, Now: time.Now, CacheDir: os.UserCacheDir, Interrupts: &interrupt.Handler{}}
	return a
}

func (a *app) run(args []string, signals <-chan os.Signal) int {
	ctx, stop := a.Interrupts.Listen(context.Background(), signals)
	defer stop()
	root := newRoot(a)
	root.SetArgs(args)

	// Reading standard input and analysing cannot be cancelled, so they are left behind.
	done := make(chan error, 1)
	go func() { done <- root.ExecuteContext(ctx) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(cleanUpTime):
			err = ctx.Err()
		}
	}

	var code exitCode
	switch {
	case err == nil:
		return exitOK
	case errors.As(err, &code):
		return int(code)
	case ctx.Err() != nil || errors.Is(err, source.ErrInterrupted):
		a.notice("Interrupted.")
		return exitInterrupted
	}
	fmt.Fprintf(a.stderr, "error: %s\n", safetext.Lines(a.respell(err.Error())))
	return exitError
}

// notice writes one line to standard error.
func (a *app) notice(line string) {
	fmt.Fprintln(a.stderr, safetext.Line(a.respell(line)))
}

// respell names the program in a message's commands as the user calls it.
func (a *app) respell(message string) string {
	return strings.ReplaceAll(message, "`churnctl ", "`"+a.program+" ")
}

// command spells a command line that the user can paste.
func (a *app) command(args ...string) string {
	return a.program + " " + safetext.Shell(args...)
}
