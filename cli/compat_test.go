package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/testutil/compat"
)

func TestCompatFlags(t *testing.T) {
	compat.Names(t, "flags-churnctl", compat.Flags(newRoot(newApp(nil, io.Discard, io.Discard))))
}

func TestCompatJSON(t *testing.T) {
	// These print a report, as analyze does.
	outputs := map[string][]string{
		"top": nil, "export": nil, "record": nil,
		"analyze":   compat.Fields[report.Report]("analyze"),
		"diff":      compat.Fields[compare.Diff]("diff"),
		"explain":   compat.Fields[report.Cause]("explain"),
		"import":    compat.Fields[importResult]("import"),
		"incidents": compat.Fields[incidentList]("incidents"),
		"silence":   compat.Fields[silenceList]("silence"),
		"targets":   compat.Fields[targetList]("targets"),
		"version":   compat.Fields[buildInfo]("version"),
	}
	var names []string
	for _, cmd := range newRoot(newApp(nil, io.Discard, io.Discard)).Commands() {
		fields, known := outputs[cmd.Name()]
		if !known && cmd.Flag("output") != nil {
			t.Errorf("%s prints JSON: add its type here", cmd.Name())
		}
		names = append(names, fields...)
	}
	for _, c := range analysis.Causes() {
		names = append(names, "cause "+c.Name)
	}
	compat.Names(t, "json", names)
}

func TestCompatReport(t *testing.T) {
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(t *testing.T, args ...string) []byte {
		var out, problems bytes.Buffer
		if newApp(nil, &out, &problems).run(args, nil) != exitOK {
			t.Fatal(problems.String())
		}
		return out.Bytes()
	}
	write := func(t *testing.T, dir string) {
		capture, err := os.ReadFile("../examples/unstable-order.churn")
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "capture.churn"), capture, 0o600))
		must(t, os.WriteFile(filepath.Join(dir, "report.json"), run(t, "analyze", "-o", "json", filepath.Join(dir, "capture.churn")), 0o600))
	}
	read := func(t *testing.T, dir string) {
		data, err := os.ReadFile(filepath.Join(dir, "report.json"))
		must(t, err)
		var then, now report.Report
		var again bytes.Buffer
		must(t, json.Unmarshal(data, &then))
		must(t, writeJSON(&again, &then))
		kept := leaves("", again.Bytes())
		for _, leaf := range leaves("", data) {
			if !slices.Contains(kept, leaf) {
				t.Errorf("the report has lost %s", leaf)
			}
		}
		// Wording and figures may improve. Silences and diffs rely on the rest.
		must(t, json.Unmarshal(run(t, "analyze", "-o", "json", filepath.Join(dir, "capture.churn")), &now))
		if diff := cmp.Diff(diagnosis(then), diagnosis(now)); diff != "" || len(then.Findings) == 0 {
			t.Errorf("the capture has another diagnosis (-then +now):\n%s", diff)
		}
	}
	version, err := strconv.Atoi(strings.TrimPrefix(report.Schema, "churnctl.report.v"))
	must(t, err)
	compat.Format(t, "report", version, write, read)
}

// leaves lists the values in JSON, each after its path.
func leaves(path string, data []byte) (list []string) {
	var object map[string]json.RawMessage
	var items []json.RawMessage
	if json.Unmarshal(data, &object) != nil && json.Unmarshal(data, &items) != nil {
		return []string{path + " = " + string(data)}
	}
	for name, value := range object {
		list = append(list, leaves(path+"."+name, value)...)
	}
	for i, value := range items {
		list = append(list, leaves(fmt.Sprintf("%s[%d]", path, i), value)...)
	}
	return list
}

func diagnosis(r report.Report) []string {
	facts := []string{string(r.Verdict)}
	for _, f := range r.Findings {
		facts = append(facts, f.Cause, f.Fingerprint, f.Namespace, f.Pod, fmt.Sprint(f.RootCause))
		for _, o := range f.Objects {
			facts = append(facts, fmt.Sprint(o.Kind, " ", o.Namespace, "/", o.Name, o.Fields, o.Writers))
		}
	}
	return facts
}
