package agent

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	httppprof "net/http/pprof"
	"os"
	"runtime/pprof"
	"sync/atomic"
	"time"
)

// operatorVariable makes the test binary play an operator: a process has only one CPU profiler.
const operatorVariable = "CHURN_TEST_OPERATOR"

const (
	pprofPort   = 7060
	metricsPort = 7080
)

// playOperator serves the real net/http/pprof. It makes reconciles while it is busy, which a request to /busy starts.
func playOperator() {
	flags := flag.NewFlagSet("operator", flag.ExitOnError)
	flags.String("pprof-bind-address", "", "")
	flags.String("metrics-bind-address", "", "")
	flags.Bool("leader-elect", false, "")
	noPprof := flags.Bool("without-pprof", false, "")
	noMetrics := flags.Bool("without-metrics", false, "")
	busyNow := flags.Bool("busy", false, "")
	profiled := flags.Bool("profiled", false, "another collector holds the CPU profiler")
	announces := flags.Bool("announce", false, "log the pprof address, as controller-runtime does")
	_ = flags.Parse(os.Args[1:])
	if *announces {
		log.Printf(`INFO starting server {"name": "pprof", "addr": "[::]:%d"}`, pprofPort)
	}
	if *profiled {
		if err := pprof.StartCPUProfile(io.Discard); err != nil {
			log.Fatal(err)
		}
	}

	var busy atomic.Bool
	var reconciles, profiles atomic.Int64
	busy.Store(*busyNow)
	debug, metrics := http.NewServeMux(), http.NewServeMux()
	if !*noPprof {
		debug.HandleFunc("/debug/pprof/", httppprof.Index)
		debug.HandleFunc("/debug/pprof/trace", httppprof.Trace)
		debug.HandleFunc("/debug/pprof/profile", func(w http.ResponseWriter, r *http.Request) {
			profiles.Add(1)
			httppprof.Profile(w, r)
		})
	}
	debug.HandleFunc("/busy", func(http.ResponseWriter, *http.Request) { busy.Store(true) })
	debug.HandleFunc("/profiles", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, profiles.Load()) })
	if !*noMetrics {
		metrics.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "controller_runtime_reconcile_total{controller=\"widget\",result=\"success\"} %d\nprocess_cpu_seconds_total 1\n", reconciles.Load())
		})
	}
	// The pprof port is the pod's ready port, so it opens last.
	serve(metricsPort, metrics)
	serve(pprofPort, debug)
	for range time.Tick(100 * time.Millisecond) {
		if busy.Load() {
			reconcileWidget()
			reconciles.Add(1)
			fmt.Println(`{"level":"error","msg":"Reconciler error","controller":"widget","namespace":"shop","name":"w","error":"dial postgres://app:hunter2secret@db/x"}`)
		}
	}
}

func serve(port int, handler http.Handler) {
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", os.Getenv("POD_IP"), port))
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(http.Serve(listener, handler)) }()
}

var spun atomic.Int64

// reconcileWidget does a fixed amount of work, so that a starved machine still gives it samples.
//
//go:noinline
func reconcileWidget() {
	for range 1_500_000 {
		spun.Add(1)
	}
}
