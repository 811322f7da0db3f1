package cli

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil/sim"
)

// cmdCrowd sends $SERVER a costly loop of infra's operator "looper", a cheap one of
// "minor", and a healthy "twin" that has the program's name and the rates of the first.
func cmdCrowd(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, _ []string) {
		w := sim.New(t)
		w.Start = time.Now().Add(-time.Minute)
		looper := w.Pod("looper", "manager", 0.9).Reconciles("gadget", "success", 10, 0.9).Requests("PUT", "200", 10)
		twin := w.Pod("twin", "manager", 0.01).Reconciles("thing", "success", 10, 0.9).Requests("PUT", "200", 10)
		minor := w.Pod("minor", "minor", 0.2).Reconciles("gizmo", "success", 4, 0.2).Requests("PUT", "200", 4)
		looper.Target.Namespace = "infra"
		w.Every(10, func(_ int, at float64) {
			w.Write(at, "Gadget/g", "manager", sim.Fields{"status.at": w.Now(at)})
			looper.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
		})
		w.Every(4, func(_ int, at float64) {
			w.Write(at, "Gizmo/z", "minor", sim.Fields{"status.at": w.Now(at)})
			minor.Call(at, sim.Reconcile(50)+sim.UpdateStatus)
		})

		conn, err := client.Dial(client.Options{Address: ts.Getenv("SERVER"), Insecure: true})
		ts.Check(err)
		defer conn.Close()
		uploader := client.NewUploader(context.Background(), conn, "crowd", false)
		for _, r := range w.All() {
			if r.GetTimeUnixNano() == 0 {
				r.TimeUnixNano = w.Nanos(0) // An agent gives every record a time.
			}
			if o := r.GetObject(); o.GetRef().GetName() == looper.Target.GetPod() {
				o.Ref.Namespace, o.Json = "infra", bytes.Replace(o.GetJson(), []byte(`"ops"`), []byte(`"infra"`), 1)
			}
			if r.GetTarget() != twin.Target || r.GetTrace() == nil {
				ts.Check(uploader.Add(r))
			}
		}
		ts.Check(uploader.Close())
	}
}
