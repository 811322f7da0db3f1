package scenario

import "time"

// undone are the scenarios in which the work does not get done, because reconciles fail or wait in the queue.
var undone = []Scenario{
	{
		Name:  "error-retry",
		About: "a forbidden write is retried with a backoff that is capped at 50 ms",
		setUp: func(r *Run) { r.publishDashboard("dashboard") },
	},
	{
		Name: "brief-errors", LooksLike: "error-retry",
		About: "a bad release makes every reconcile fail in quick succession, and is corrected within a second",
		setUp: (*Run).correctBadRelease,
	},
	{
		Name:  "failing-reconcile",
		About: "the operator rejects the tag of every image that the pipeline releases",
		setUp: func(r *Run) { r.releaseImages("image") },
	},
	{
		Name: "few-failures", LooksLike: "failing-reconcile",
		About: "the same releases succeed, except for those of one App whose image has no tag",
		setUp: func(r *Run) { r.releaseImages("") },
	},
	{
		Name:  "backoff",
		About: "a forbidden write is retried with gaps that double, so it costs little but never succeeds",
		setUp: func(r *Run) { r.publishDashboard("") },
	},
	{
		Name:  "backlog",
		About: "one worker waits 300 ms in each reconcile, while 120 Apps get 20 edits a second",
		setUp: func(r *Run) { r.scanImages("scan") },
	},
	{
		Name: "enough-workers", LooksLike: "backlog",
		About: "the same reconciles and edits, with 32 workers",
		setUp: func(r *Run) { r.scanImages("") },
	},
}

func (r *Run) publishDashboard(faulty string) {
	r.app("shop", 3)
	r.deploy(operator{controllers: "dashboard", faulty: faulty})
	r.awaitReconciles(6)
}

// releaseUntagged gives an App an image that the image controller rightly rejects.
func (r *Run) releaseUntagged(app string, n int) {
	r.patch("pipeline", apps, app, `{"spec":{"image":"registry.example/%s-%s"}}`, app, commit(n))
}

func (r *Run) correctBadRelease() {
	names := r.apps(3, 3)
	r.deploy(operator{controllers: "image"})
	r.awaitReconciles(float64(len(names)))
	r.actors.Go(func() {
		// The errors come after a capture has begun, and end well before it does.
		r.sleep(r.options.Window * 2 / 5)
		for _, name := range names {
			r.releaseUntagged(name, 1)
		}
		r.sleep(700 * time.Millisecond)
		for _, name := range names {
			r.release(name, 2)
		}
	})
}

func (r *Run) releaseImages(faulty string) {
	names := r.apps(10, 3)
	r.releaseUntagged(names[0], 0)
	r.deploy(operator{controllers: "image", faulty: faulty})
	r.every(150*time.Millisecond, func(n int) {
		if i := n % len(names); i == 0 {
			r.releaseUntagged(names[i], n)
		} else {
			r.release(names[i], n)
		}
	})
	r.awaitReconciles(30)
}

func (r *Run) scanImages(faulty string) {
	names := r.apps(120, 3)
	r.deploy(operator{controllers: "scan", faulty: faulty, args: []string{"--kube-api-qps=100"}})
	r.every(50*time.Millisecond, func(n int) { r.release(names[n%len(names)], n) })
	r.awaitReconciles(10)
}
