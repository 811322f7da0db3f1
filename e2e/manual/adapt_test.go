//go:build linux

package manual

import "regexp"

// adapt puts the lab's names and addresses in place of the manual's, and short times in place of long ones.
func (w *world) adapt(text string) string {
	replace := func(pattern, with string) { text = regexp.MustCompile(pattern).ReplaceAllString(text, with) }

	replace(`\s*\\\n\s*`, " ")
	replace(` &$|^wait; `, "")
	replace(`^dist/`, "")
	replace(`dist/churnctl-[\d.]+tgz`, "deploy/chart --set image.repository=registry.example/churnctl")
	if matches(`^helm install`, text) {
		replace(` --wait`, "") // The test starts the pods itself.
		return text + " -f " + w.root + "/e2e/manual/testdata/values.yaml"
	} else if matches(`^(helm|kubectl create) `, text) {
		replace(` -n shop\b`, " -n "+namespace)
		return text
	}

	replace(` -n \S+`, " -n "+namespace)
	replace(`deploy/[\w-]+`, "deploy/lab-operator")
	replace(`^(churnctl .*) (KIND/NAME|configmap/\S+)`, "$1 app/shop")
	replace(`^kubectl logs --`, "kubectl logs deploy/lab-operator --")
	replace(` -l \S+`, " -l app=lab-operator")
	replace(` --source \S+`, " --source "+w.root)
	replace(`^churnctl ui`, "$0 --no-browser")
	replace(`\bSOURCE\b`, "capture.churn")
	replace(`\bCAUSE\b`, loop)
	replace(`\b(FINGERPRINT|3f9a1c)\b`, w.fingerprint)
	replace(`^kubectl get (KIND|widgets)`, "kubectl get apps")
	replace(`^(churnctl .*--out) FILE$`, "$1 report.md")

	// The history is seconds long, and of one version.
	replace(`@v[\d.]+`, "@v1.0.0")
	replace(`@\d+h\.\.\d+h`, "@1h..1s")

	replace(`(-url (?:http://)?)(?:localhost)?:`, "${1}"+w.operator+":")
	replace(`HOST/metrics`, w.operator+":8080/metrics")
	replace(`HOST/debug/pprof/(\w+)(\?seconds=\d+)?`, w.operator+":6060/debug/pprof/$1?seconds=1")
	// Go has one profiler, which the agent's burst or another page's capture may hold.
	replace(`^curl .*/debug/pprof/.*`, "$0 --fail --retry 90 --retry-delay 1")
	replace(`^churn-server --data \S+`, "churn-server --data own --listen 127.0.0.1:0")
	replace(`(/var/lib/churn|data)/credentials`, w.credentials)
	switch {
	case matches(`--insecure`, text):
		replace(`--server \S+`, "--server "+w.insecureServer)
	case matches(`--server-ca-file|^grpcurl`, text):
		replace(`\S+:7443`, w.server)
	default:
		replace(`--server \S+`, "--server "+w.server+" --server-ca-file "+w.credentials+"/ca.crt --server-token-file "+w.credentials+"/admin.token")
	}

	if matches(`^churnctl (analyze|top|export|record|diff) (-o |.*(-n|-A|-url)\b)`, text) && !matches(`--since|--incident|--server|@`, text) {
		replace(` --duration \S+`, "")
		replace(`^churnctl \w+`, "$0 --duration "+capture)
	}
	replace(`^go run \./lab`, "$0 -duration "+capture)
	return text
}
