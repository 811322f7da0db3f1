package analysis

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var updateDocs = flag.Bool("update", false, "rewrite docs/causes.md")

const causesIntro = `# Causes

Each finding has one of these causes. ` + "`churnctl explain CAUSE`" + ` prints the same text, and a report
fits the fix to the field and the line that it found. [How the analysis works](join.md) says how a finding is reached.

One fault is one finding. What merely follows from it is listed in its evidence.
`

func TestCausesPageIsCurrent(t *testing.T) {
	var b strings.Builder
	b.WriteString(causesIntro)
	for _, c := range Causes() {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n- **Recognised by:** %s\n- **Healthy look-alike:** %s\n- **Fix:** %s\n- **On call:** %s\n",
			c.Name, c.Explanation, c.Signature, c.LookAlike, c.Fix, c.Mitigation)
	}
	const page = "../../docs/causes.md"
	if *updateDocs {
		if err := os.WriteFile(page, []byte(b.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(page); err != nil || string(have) != b.String() {
		t.Errorf("%s is stale (%v): run go test ./internal/analysis -run CausesPage -update", page, err)
	}
}
