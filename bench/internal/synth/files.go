package synth

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/trace"
	"strconv"
	"strings"
	"time"
)

var start = time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC)

// writeFile leaves errors in writing to the final flush, which repeats them.
func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	return errors.Join(write(w), w.Flush(), f.Close())
}

// WriteProfiles writes a folder with that many CPU profiles of each of that many operators.
func WriteProfiles(dir string, targets, profiles int) error {
	for t := range targets {
		pod, program := filepath.Join(dir, Target(t, 0).GetPod()), NewProgram(t)
		if err := os.MkdirAll(pod, 0o700); err != nil {
			return err
		}
		for i := range profiles {
			at := start.Add(time.Duration(i) * time.Minute)
			if err := os.WriteFile(filepath.Join(pod, at.Format("cpu-20060102T150405Z.pb")), program.Profile(at), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// WriteWatch writes a watch file in which an object's list is shuffled again
// and again. Its items have no single key. The object has that many other fields.
func WriteWatch(path string, changes, fields, items int) error {
	// The fields lie in the status, because a part that does not change is not decoded again.
	settings, list := make([]string, fields), make([]string, items)
	for i := range settings {
		settings[i] = fmt.Sprintf(`"setting%d":"value %d"`, i, i)
	}
	for i := range list {
		list[i] = fmt.Sprintf(`{"kind":"Part%d","name":"part-%d"}`, i%3, i/3)
	}
	r := rand.New(rand.NewPCG(1, 0))
	return writeFile(path, func(w io.Writer) error {
		for i := range changes {
			at := start.Add(time.Duration(i) * 200 * time.Millisecond)
			r.Shuffle(len(list), func(a, b int) { list[a], list[b] = list[b], list[a] })
			fmt.Fprintf(w, `{"time":%q,"type":"MODIFIED","object":{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"namespace":"default",`+
				`"name":"a","uid":"uid-a","resourceVersion":"%d","generation":1,"creationTimestamp":"2026-01-01T00:00:00Z","managedFields":[{"manager":"manager",`+
				`"operation":"Update","subresource":"status","time":%q,"fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:parts":{}}}}]},`+
				`"status":{"settings":{%s},"parts":[%s]}}}`+"\n",
				at.Format(time.RFC3339Nano), i+1, at.Format(time.RFC3339), strings.Join(settings, ","), strings.Join(list, ","))
		}
		return nil
	})
}

// WriteLog writes a zap log of reconciles, one in ten of which fails.
func WriteLog(path string, lines int) error {
	return writeFile(path, func(w io.Writer) error {
		for i := range lines {
			what := `"level":"info","msg":"Reconciling"`
			if i%10 == 9 {
				what = fmt.Sprintf(`"level":"error","msg":"Reconciler error","error":"part %d is not ready"`, i)
			}
			fmt.Fprintf(w, `{"ts":%q,%s,"controller":"widget","controllerKind":"Widget","namespace":"default","name":"widget-%d","reconcileID":"%032x"}`+"\n",
				start.Add(time.Duration(i)*10*time.Millisecond).Format(time.RFC3339Nano), what, i%(lines/100), i)
		}
		return nil
	})
}

// WriteTrace traces this process while one goroutine wakes another that many times.
func WriteTrace(path string, wakeups int) error {
	return writeFile(path, func(w io.Writer) error {
		if err := trace.Start(w); err != nil {
			return err
		}
		defer trace.Stop()
		work := make(chan int)
		go func() {
			defer close(work)
			for i := range wakeups {
				work <- i
			}
		}()
		for range work {
		}
		return nil
	})
}

// WriteYAMLList writes a Widget of that many bytes, nearly all of them in one list, and a small ConfigMap after it.
// In the lines of an item, %d stands for its number.
func WriteYAMLList(path string, size int, item string) error {
	const head = "apiVersion: %s\nkind: %s\nmetadata:\n  name: a\n  namespace: default\n"
	return writeFile(path, func(w io.Writer) error {
		fmt.Fprintf(w, head+"status:\n  parts:\n", "example.com/v1", "Widget")
		for i := 0; size > 0; i++ {
			n, _ := io.WriteString(w, strings.ReplaceAll(item, "%d", strconv.Itoa(i)))
			size -= max(n, 1)
		}
		fmt.Fprintf(w, "---\n"+head, "v1", "ConfigMap")
		return nil
	})
}
