package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestAFolderIsReadByContent(t *testing.T) {
	got := read(t, capture(t).write(t))
	const at = " @shop/" + podName + "/operator"
	same(t, "records", got.summary(), []string{
		"audit", "Pod " + podName, "Widget cart", "MODIFIED cart", "MODIFIED cart status.phase=Waiting", "MODIFIED cart status.phase=Ready", "coverage",
		"KIND_CPU" + at, "KIND_GOROUTINE" + at, "metrics 12.5" + at, "log cart" + at, "log till" + at, "log cart" + at,
	})
	same(t, "gaps", got.gaps, nil)
	same(t, "target", got.records[7].GetTarget(), &churnv1.Target{
		Namespace: "shop", Pod: podName, Container: "operator", Workload: "Deployment/widget-operator", Node: "node-1", Image: "widget:2",
	})
	same(t, "times from the content, from nowhere and from the name",
		[]int64{got.records[7].GetTimeUnixNano(), got.records[8].GetTimeUnixNano(), got.records[9].GetTimeUnixNano()}, []int64{1767323045e9, 0, 17673230465e8})
}

func TestTheOrderOfPathsDoesNotShow(t *testing.T) {
	dir := capture(t).write(t)
	paths, err := filepath.Glob(dir + "/*")
	must(t, err)
	want := read(t, dir)
	same(t, "records", read(t, paths...).records, want.records)
	slices.Reverse(paths)
	same(t, "records", read(t, paths...).records, want.records)
	same(t, "records of files that are named twice", read(t, append(paths, dir)...).records, want.records)
}

func TestWhatTheRuntimeWrites(t *testing.T) {
	files := tree{}
	for name, debug := range map[string]int{"goroutine-0": 0, "goroutine-1": 1, "goroutine-2": 2, "heap-0": 0, "allocs-0": 0, "mutex-0": 0} {
		var buf bytes.Buffer
		must(t, pprof.Lookup(name[:len(name)-2]).WriteTo(&buf, debug))
		files[name] = buf.String()
	}
	var cpu, traced bytes.Buffer
	must(t, pprof.StartCPUProfile(&cpu))
	pprof.StopCPUProfile()
	must(t, trace.Start(&traced))
	trace.Stop()
	files["cpu"], files["trace"], files["trace-cut"] = cpu.String(), traced.String(), traced.String()[:40]
	got := read(t, files.write(t))
	same(t, "records", got.summary(), []string{"trace", "KIND_HEAP", "KIND_CPU", "KIND_GOROUTINE", "KIND_HEAP", "KIND_GOROUTINE", "KIND_GOROUTINE"})
	mentions(t, strings.Join(got.gaps, "\n"), "mutex-0 was skipped: it is a profile, but not of CPU", "trace-cut was skipped: the execution trace is cut")
	var places []string
	for _, r := range got.records {
		if r.GetProfile().GetKind() != churnv1.Profile_KIND_GOROUTINE {
			continue
		}
		p, err := profile.ParseData(r.GetProfile().GetPprof())
		must(t, err)
		for _, loc := range p.Location {
			if line := loc.Line[len(loc.Line)-1]; strings.HasSuffix(line.Function.Name, "."+t.Name()) {
				places = append(places, fmt.Sprint(line.Function.Name, line.Function.Filename, line.Line))
			}
		}
	}
	if len(places) != 3 || len(slices.Compact(places)) != 1 {
		t.Errorf("the three forms of a dump place this test at %q", places)
	}
}

func TestPodsInPaths(t *testing.T) {
	for name, want := range map[string]string{
		"must-gather.local.1/quay-io-x/namespaces/shop/pods/op-0/manager/manager/logs/current.log": " @shop/op-0/manager",
		"pods/shop_op-0_29e89c9f-85de-40cd-ae43-f5ede61901d5/manager/0.log":                        " @shop/op-0/manager",
		"containers/op-0_shop_manager-" + strings.Repeat("ab", 32) + ".log":                        " @shop/op-0/manager",
		"dump/shop/" + podName + "/logs.txt":                                                       " @shop/" + podName + "/",
		"logs-" + podName + ".txt":                                                                 " @/" + podName + "/",
		podName + "/logs/x":                                                                        " @/" + podName + "/",
		"kube-apiserver/x":                                                                         " @/kube-apiserver/",
		"logs/x":                                                                                   "",
		"x":                                                                                        "",
	} {
		same(t, name, read(t, tree{name: logText}.write(t)).summary()[0], "log cart"+want)
	}
}

func TestLooseFilesGoToTheOnlyPod(t *testing.T) {
	got := read(t, tree{"pod.yaml": podYAML, "cpu": pprofOf(t, "cpu")}.write(t))
	same(t, "profile", got.summary()[1], "KIND_CPU @shop/"+podName+"/operator")
	mentions(t, strings.Join(got.gaps, ""), "taken to be from "+podName)
}

func TestLooseFilesGoToTheOnlyPodInTheLogs(t *testing.T) {
	from := func(pod string) string {
		return strings.ReplaceAll("\n"+strings.TrimSpace(logText), "\n", "\n[pod/"+pod+"/operator] ") + "\n"
	}
	for log, want := range map[string]string{
		from(podName):                     "KIND_CPU @/" + podName + "/operator",
		from(podName) + from("webhook-0"): "KIND_CPU",
		from(podName) + logText:           "KIND_CPU",
	} {
		same(t, log, read(t, tree{"log": log, "cpu": pprofOf(t, "cpu")}.write(t)).summary()[0], want)
	}
	same(t, "gaps of a log alone", read(t, tree{"log": from(podName)}.write(t)).gaps, nil)
}

func TestAnArchivesFolderIsNotThePod(t *testing.T) {
	got := readText(t, tree{"ticket/pod.yaml": podYAML, "ticket/cpu": pprofOf(t, "cpu")}.tar(t))
	same(t, "profile", got.summary()[1], "KIND_CPU @shop/"+podName+"/operator")
}

func TestAnEmptyLogIsNoLoss(t *testing.T) {
	got := read(t, tree{"good": logText, "previous.log": "", "container.log.gz": gz(t, ""), "cpu.pprof": ""}.write(t))
	same(t, "gaps", len(got.gaps), 1)
	mentions(t, got.gaps[0], "cpu.pprof was skipped: it is empty")
	mentions(t, fmt.Sprint(tryRead(t, "", tree{"previous.log": ""}.write(t)).err), "previous.log was skipped: it is empty")
}

func TestAzuresAuditTable(t *testing.T) {
	const (
		header = "\ufeff\"RequestReceivedTime [UTC]\",AuditId,Verb,User\r\n"
		row    = `"1/2/2026, 3:04:05.500 AM",1,update,"{""username"":""robot""}"` + "\r\n"
		reply  = `{"tables":[{"columns":[{"name":"RequestReceivedTime"},{"name":"AuditId"},{"name":"Verb"},{"name":"User"}],` +
			`"rows":[["2026-01-02T03:04:05.5Z","1","update","{\"username\":\"robot\"}"]]}]}`
	)
	want := []*churnv1.Record{{TimeUnixNano: 17673230455e8, Signal: &churnv1.Record_Audit{Audit: &churnv1.AuditEvent{Verb: "update", User: "robot"}}}}
	separated := func(sep string) string {
		return strings.NewReplacer("\ufeff", "", ", ", ", ", ",", sep).Replace(header + row + ",,,\r\n  \r\n")
	}
	for _, table := range []string{header + row, reply, "sep=;\r\n" + separated(";"), separated("\t"), "From \"prod\":\n```\n" + separated(",") + "```\n"} {
		got := readText(t, table)
		same(t, table, got.records, want)
		same(t, "gaps", got.gaps, nil)
	}
	mentions(t, fmt.Sprint(readText(t, header+row+row[:45]).gaps), "the audit event at line 3 was left out")
	mentions(t, fmt.Sprint(readText(t, "Title\n"+separated(",")+row[:45]).gaps), "the audit event at line 6 was left out")
	mentions(t, fmt.Sprint(readText(t, header+strings.Replace(row, " AM", "", 1)).gaps), "order of day and month")
}

func TestScrapesWithoutATimeFollowTheirCounters(t *testing.T) {
	got := read(t, tree{"after": strings.Replace(metricsText, "12.5", "20", 1), "before": metricsText}.write(t))
	same(t, "records", got.summary(), []string{"metrics 12.5", "metrics 20"})
	same(t, "time", got.records[0].GetTimeUnixNano(), 0)
	mentions(t, strings.Join(got.gaps, ""), "2 scrapes of metrics have no time")
}

func TestANodesScrapeIsSplitByContainer(t *testing.T) {
	series := func(pod, container string) string {
		return fmt.Sprintf("container_cpu_cfs_periods_total{container=%q,id=\"/x\",namespace=\"shop\",pod=%q} 5 1767323045000\n", container, pod)
	}
	got := read(t, tree{"pod.yaml": podYAML, "node": series(podName, "operator") + series(podName, "") + series("other", "c")}.write(t))
	same(t, "records", got.summary()[1:], []string{"metrics 5 @shop/" + podName + "/operator"})
	same(t, "time", got.records[1].GetTimeUnixNano(), 1767323045e9)
}

func TestSkippedFilesAreNamed(t *testing.T) {
	cpu := pprofOf(t, "cpu")
	files := tree{
		"good": logText, "empty": "", "notes": "It is slow.\n", "blob": "\x00\x01\x02\xff", "cut": cpu[:len(cpu)-20],
		"busy": "Could not enable CPU profiling: cpu profiling already in use\n", "top": "Showing nodes accounting for 1s\n",
		"quiet": `level=info msg=started` + "\n", "shell": utf16Of("\x1f?\x08\x00\x00\x00"), "logs/good": logText,
		"broken.yaml": "apiVersion: v1\nkind: [\n",
	}
	dir := files.write(t)
	must(t, os.Symlink(dir, filepath.Join(dir, "loop")))
	got := read(t, dir)
	same(t, "records", len(got.records), 1)
	same(t, "gaps", len(got.gaps), len(files))
	mentions(t, strings.Join(got.gaps, "\n"),
		"empty was skipped: it is empty", "notes was skipped: it holds no objects", "blob was skipped: it is binary", "cut was skipped: it is cut short",
		"busy was skipped: it is pprof's reply", "top was skipped: it is pprof's summary", "quiet was skipped: none of its log lines",
		"shell was skipped: it is a binary file that was saved as text", "logs/good was skipped: it is a copy of good", "loop was skipped: it is a link",
		"broken.yaml was skipped: the object at line 1 was left out, since it is not valid YAML")
	if strings.Contains(strings.Join(got.gaps, ""), dir) {
		t.Error("a gap gives the user's folder away")
	}
}

func TestErrorsGiveTheNextStep(t *testing.T) {
	dir := tree{"notes": "It is slow.\n"}.write(t)
	mentions(t, fmt.Sprint(tryRead(t, "", dir, dir+"/gone").err), "gone: no such file or folder; check the path")
	mentions(t, fmt.Sprint(tryRead(t, "", dir).err), "nothing to analyse", "notes was skipped", "churnctl record")
	mentions(t, fmt.Sprint(tryRead(t, "", t.TempDir()).err), "there are no files")
	mentions(t, fmt.Sprint(tryRead(t, "", "-").err), "standard input was skipped: it is empty")
}

func TestTheCallerCanStopIt(t *testing.T) {
	dir, stop := capture(t).write(t), errors.New("stop")
	for limit := range len(read(t, dir).records) {
		n := 0
		err := Read(t.Context(), []string{dir}, nil, func(*churnv1.Record) error {
			if n++; n > limit {
				return stop
			}
			return nil
		})
		if !errors.Is(err, stop) || n != limit+1 {
			t.Errorf("refusing record %d: %v after %d", limit+1, err, n)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	stdin, silent := io.Pipe()
	defer silent.Close()
	go func() {
		_, _ = silent.Write([]byte("x"))
		cancel()
	}()
	if err := Read(ctx, []string{"-"}, stdin, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func samples(t testing.TB) []string {
	small := tree{"a": logText, "b": watchText}
	return []string{"AuditId,Verb,User\n1,update,\"{}\"\n", podYAML, watchText, auditText, logText, metricsText, dumpText, pprofOf(t, "cpu"), small.zip(t), small.tar(t), utf16Of(logText)}
}

// readOrRefuse also encodes each record, which fails on text that is not UTF-8.
func readOrRefuse(t *testing.T, s string) {
	if r := tryRead(t, s, "-"); r.err == nil && len(r.records)+len(r.gaps) == 0 || r.err != nil && !strings.Contains(r.err.Error(), "standard input") {
		t.Errorf("%q: %d records, %v", s, len(r.records), r.err)
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s)
	}
	f.Fuzz(readOrRefuse)
}

// A seeded share of what the fuzzer does, so that every run does some.
func TestMangledInputIsReadOrRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Split("{ } [ ] \" \\ : , = - / \n \t \xff \x00 é null", " ")
	for _, sample := range samples(t) {
		for range 60 {
			s := sample
			for range 1 + random.IntN(4) {
				i := random.IntN(len(s))
				s = s[:i] + pieces[random.IntN(len(pieces))] + s[min(len(s), i+random.IntN(6)):]
			}
			readOrRefuse(t, s)
		}
	}
}
