// Spin burns CPU in known places. It obeys the lines on its standard input, and answers each.
package main

import (
	"bufio"
	"os"
	"runtime"
	"syscall"
)

var sink uint64

//go:noinline
func frameless(x uint64) uint64 {
	for i := 0; i < 1<<16; i++ {
		x = x*6364136223846793005 + 1
	}
	return x
}

func inlined(x uint64) uint64 {
	return frameless(x) // mark: inlined
}

type worker struct{ seed uint64 }

//go:noinline
func (w worker) run() {
	for {
		sink = inlined(w.seed) // mark: run
		sink++
	}
}

//go:noinline
func start(r interface{ run() }) {
	r.run() // mark: start
	sink++
}

//go:noinline
func late() {
	for {
		sink = frameless(sink)
	}
}

func main() {
	os.Stdout.WriteString("ready\n")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); os.Stdout.WriteString("done\n") {
		switch lines.Text() {
		case "spin":
			go start(&worker{1})
		case "threads":
			// Each parked goroutine keeps its thread, so that the last one needs a new one.
			for i := 0; i < 16; i++ {
				locked := make(chan bool)
				go func() { runtime.LockOSThread(); close(locked); select {} }()
				<-locked
			}
			go func() { runtime.LockOSThread(); late() }()
		case "exec":
			panic(syscall.Exec("/bin/cat", []string{"cat"}, nil))
		}
	}
}
