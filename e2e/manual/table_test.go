//go:build linux

package manual

// A row says what a kind of command must do. Each command takes the first row that matches it.
type row struct {
	// match is a pattern for the command as the page spells it, and want one for its output.
	match, want string
	exit        int
	// then is a command that runs afterwards. Its output counts too.
	then string
	// stays marks a command that runs until Ctrl-C, which it gets once it has shown what is wanted.
	stays bool
}

const loop = `unstable-order`

// rows holds for an operator with the fault unstable-order. $OUT is the file after --out, -o or >,
// and $OUTPUT holds what was printed.
var rows = []row{
	{match: `--help$`, want: `Usage:`},
	{match: `^churnctl .*--out \S+\.(churn|zip)`, then: `churnctl analyze $OUT`, want: `Cause +` + loop},
	{match: `^churnctl export .*--raw`, then: `cat $OUT`, want: `(?s)<svg.*Reconcile`},
	{match: `churnctl export .*--out \S+\.pb\.gz`, then: `gunzip <$OUT`, want: loop},
	{match: `churnctl export .*--out \S+\.(svg|html)`, then: `cat $OUT`, want: `(?s)<svg.*` + loop},
	{match: `^churnctl export .*--source`, then: `cat $OUT`, want: `(?s)\*\*Defect:\*\* \S+updateStatus.*slices\.Sorted`},
	{match: `churnctl export `, then: `cat $OUT report.svg`, want: `(?s)## ` + loop + `.*<svg`},
	{match: `^churnctl diff .*after\.churn.*--out`, then: `cat $OUT`, want: `(?s)Gone +` + loop + `.*<svg`},
	{match: `^churnctl diff .*after\.churn`, want: `Gone +` + loop},
	{match: `^churnctl diff .*--exit-code`, want: `Unchanged +` + loop, exit: 3},
	{match: `^churnctl diff `, want: `Unchanged +` + loop},
	{match: `^churnctl analyze .*--source`, want: `(?s)Defect +\S+updateStatus.*slices\.Sorted`},
	{match: `^churnctl analyze .*--exit-code`, want: loop, exit: 3},
	{match: `(?s)^churnctl analyze .*jq -e`, want: `^false\n$`, exit: 1},
	{match: `^kubectl logs .*\| churnctl analyze -$`, want: `\d+ log line`},
	{match: `^kubectl logs`, want: `(?m)^\d{4}-\d\d-\d\dT\S+ .*Starting`},
	{match: `^churnctl analyze \S*(folder|attachments|must-gather)`, want: `Reconcile`},
	{match: `^churnctl top .*--by client`, want: `(?s)CLIENT.* manager`},
	{match: `churnctl (analyze|top|explain)\b`, want: loop},
	{match: `^churnctl incidents --server`, want: `(?i)no incident`},
	{match: `^churnctl incidents`, want: loop},
	{match: `^churnctl ui`, stays: true, want: `http://127\.0\.0\.1:\d+/\?key=`},
	{match: `^churnctl targets`, want: `lab-operator`},
	{match: `^churnctl import`, want: `\d+ records`},
	{match: `^churnctl silence .*--for`, then: `churnctl silence`, want: `fixed upstream`},
	{match: `^churnctl silence`, then: `churnctl silence`, want: `(?i)no silence`},
	{match: `^churnctl version`, want: `go1\.`},
	{match: `^source <\(churnctl completion`, then: `complete -p churnctl`, want: `__start_churnctl`},
	{match: `ln -s churnctl kubectl-churn`, then: `kubectl churn explain`, want: loop},

	{match: `^churn-server --data`, stays: true, want: `msg=serving`},
	{match: `^churn-server backup`, then: `churn-server check $OUT`, want: `is sound`},
	{match: `^churn-server restore .*--data restored`, then: `churn-server check restored`, want: `is sound`},
	{match: `^churn-server check`, want: `is sound`},
	{match: `(?s)^grpcurl .*ListIncidents`, want: `^\{\s*\}\n$`},
	{match: `^kubectl create (serviceaccount|rolebinding|clusterrolebinding)`, want: `created`},
	{
		match: `^kubectl create token`, want: `(?s)open incident.*` + loop,
		then: `curl -ksSf --retry 10 --retry-all-errors -H "Authorization: Bearer $(tail -1 $OUTPUT)" https://$CHART_SERVER`,
	},
	{match: `^helm install`, want: `STATUS: deployed`},
	{match: `^helm template`, then: `cat $OUT`, want: `(?s)- apiregistration.*- lab\.churnctl.*kind: DaemonSet`},
	{match: `^helm upgrade`, want: `has been upgraded`},

	{match: `^curl .*/pprof/profile`, then: `churnctl targets $OUT`, want: `(?i)cpu`},
	{match: `^curl .*/pprof/trace`, then: `churnctl targets $OUT`, want: `(?i)trace`},
	{match: `^curl .*/metrics`, want: `controller_runtime_reconcile_total`},
	{match: `(?s)^kubectl get .* -w .*jq`, stays: true, want: `\{"time":[\d.]+,"type":"MODIFIED"`},
	{match: `^kubectl get .* -w `, stays: true, want: `(?s)"MODIFIED".*managedFields`},
	{match: `^kubectl get KIND -w$`, stays: true, want: `(?s)NAME.*shop.*shop`},
	{match: `^kubectl get events `, want: `kind: List`},
	{match: `^kubectl get `, want: `managedFields`},

	{match: `^go install \./cmd/`, then: `churnctl version`, want: `go1\.`},
	{match: `^go run \./lab list`, want: `(?m)^unstable-order +fault.*\n  fault-off +healthy`},
	{match: `^go run \./lab up`, stays: true, want: `export KUBECONFIG=`},
	{match: `^go run \./lab$`, then: `ls -A $TMPDIR | wc -l`, want: `(?s)Cause +` + loop + `.*unstable_order\.go:\d+.*\n0\n$`},
	{match: `^go tool pprof -top`, want: `flat +flat% +sum% +cum +cum%`},
}

// healthyRows holds for the guide to CI, once the fault is fixed.
var healthyRows = []row{
	{match: `^churnctl (record|export) `, then: `churnctl analyze $OUT`, want: `(?m)^Healthy`},
	{match: `(?s)^churnctl analyze .*jq -e`, want: `^true\n$`},
	{match: `^churnctl analyze .*--exit-code`, want: `^Healthy`},
	{match: `^churnctl analyze --pprof-url`, want: `(?ms)^Healthy.*local-process`},
	{match: `^churnctl diff .*--exit-code`, want: `Gone +` + loop},
}

// notRun gives the reason for each kind of command that is only checked for its spelling.
var notRun = map[string]string{
	`^go run \./deploy/release`:                          "it compiles for every system; its own test makes this one's release",
	`^churn-server restore \S+$`:                         "it needs a real node; e2e/node runs it",
	`^churn-server copy `:                                "it needs a fleet's servers; e2e/backends runs it",
	`^kubectl patch secret|server\.tls\.existingSecret=`: "it would cut off the other pages; e2e/chart runs it",
	`^(kubectl|oc) debug `:                               "it needs a real node; e2e/node runs kubectl's",
	`^go run \./bench|--since 25h`:                       "it is a benchmark, which takes minutes and a quiet machine",
	`^\.ci/run|^(\w+=\S+ )*go test `:                     "it would run this test, or repeat one that CI runs",
	`^go run \./lab .*-trimpath`:                         "it compiles every dependency again, which takes minutes",
	`^(buf|golangci-lint) `:                              "it changes the tree, or repeats a step of CI",
}
