package markdown

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// sampleLines is as much of a diff as makes its point.
const sampleLines = 24

func (d *document) finding(r *report.Report, f report.Finding, picture string) {
	d.markup("## " + d.prose(f.Cause) + " in " + d.code(phrase.Subject(f)))
	d.paragraph(f.Summary)
	d.defects(f)
	var source, loop string
	if n := phrase.Source(r, f); n > 0 {
		source = d.prose(r.Findings[n-1].Cause) + " in " + d.code(phrase.Subject(r.Findings[n-1]))
	}
	if len(f.Loop) > 0 {
		loop = strings.Join(f.Loop, " → ") + " → again"
	}
	d.facts(
		[2]string{"Symptom", d.prose(symptom(f))},
		[2]string{"A result of", source},
		[2]string{"Trigger", d.trigger(f)},
		[2]string{"Code", phrase.Join(" ", d.code(phrase.Code(f)), d.code(phrase.Helper(f)))},
		[2]string{"Loop", d.prose(loop)},
		[2]string{"Victims", d.prose(strings.Join(f.Victims, ", "))},
		[2]string{"Confidence", d.prose(string(f.Confidence))},
	)
	d.markup(picture)
	d.list("### Evidence", f.Evidence)
	if len(f.Objects) > 1 {
		var objects []string
		for _, o := range f.Objects {
			// The trigger has named the first object's field and writers.
			if phrase.Write(o) == phrase.Write(f.Objects[0]) {
				o.Fields, o.Writers, o.Users = nil, nil, nil
			}
			objects = append(objects, phrase.Involvement(o))
		}
		d.list("### Objects", objects)
		if f.MoreObjects > 0 {
			d.markup(fmt.Sprintf("There are %d in all.", len(f.Objects)+f.MoreObjects))
		}
	}
	d.callPaths(f)
	d.hotPath(f.HotPath)
	if f.Change != nil {
		d.markup("### One change of " + d.code(f.Change.Field))
		d.fenced("diff", phrase.Diff(*f.Change), sampleLines)
	}
	d.markup("### Fix")
	d.paragraph(f.Fix)
	if len(f.Defects) > 0 {
		d.verbatim("diff", f.Defects[0].Diff)
	}
	if f.Mitigation != "" {
		d.markup("**Until then:** " + d.prose(f.Mitigation))
	}
}

func symptom(f report.Finding) string {
	parts := []string{phrase.Cost(f)}
	if f.SecondsPerPass > 0 {
		parts = append(parts, phrase.Seconds(f.SecondsPerPass)+" of CPU a reconcile")
	}
	if f.PassesPerSecond > 0 && f.ChangesPerSecond > 0 {
		parts = append(parts, phrase.Rate(f.ChangesPerSecond)+" changes/s")
	}
	return phrase.Join(", ", parts...)
}

func (d *document) trigger(f report.Finding) string {
	if len(f.Objects) == 0 {
		return ""
	}
	o := f.Objects[0]
	named := func(label string, names []string) string {
		var spans []string
		for _, name := range first(names, d.items) {
			spans = append(spans, d.code(name))
		}
		if len(spans) == 0 {
			return ""
		}
		return label + " " + strings.Join(spans, ", ")
	}
	return phrase.Join("; ", d.code(phrase.Object(o)), named("field", o.Fields), named("written by", o.Writers), named("as", o.Users))
}

func (d *document) callPaths(f report.Finding) {
	if len(f.RootCause)+len(f.Candidates) == 0 {
		return
	}
	d.markup("### Root-cause call path")
	if f.Basis != "" {
		d.paragraph("Outermost first. Basis: " + f.Basis)
	}
	d.fenced("text", stackLines(f.RootCause, f.Call), math.MaxInt)
	for _, c := range first(f.Candidates, d.items/2) {
		d.markup("Not ruled out:")
		d.fenced("text", stackLines(c, ""), math.MaxInt)
	}
	if more := len(f.Candidates) - d.items/2; more > 0 {
		d.markup("And " + phrase.Count(more, "more call path") + ".")
	}
}

// stackLines lays a stack out as Go does, which editors know how to follow.
func stackLines(frames []stacks.Frame, call string) []string {
	var lines []string
	for _, f := range frames {
		lines = append(lines, f.Function, fmt.Sprintf("    %s:%d", f.File, f.Line))
	}
	if call != "" && len(lines) > 0 {
		lines = append(lines, "-> "+call)
	}
	return lines
}

func (d *document) hotPath(path []report.HotFrame) {
	if len(path) == 0 {
		return
	}
	var lines []string
	for i, f := range phrase.HotPath(path) {
		lines = append(lines, fmt.Sprintf("%4s  %s%s", phrase.Percent(f.Share), strings.Repeat(" ", i),
			phrase.Join("  ", stacks.Short(f.Function), phrase.Place(f.Frame))))
	}
	d.markup("### Its hot path, as a share of the pod's CPU")
	d.fenced("text", lines, math.MaxInt)
}

func (d *document) manifests(manifests []report.Manifest) {
	if len(manifests) == 0 {
		return
	}
	d.markup("### To reproduce")
	d.markup("<details><summary>Manifests of the trigger and its owner, as far as they were kept</summary>")
	for _, m := range first(manifests, 2) {
		d.markup(d.code(phrase.Object(report.Object{Kind: m.Kind, Namespace: m.Namespace, Name: m.Name})))
		d.fenced("yaml", strings.Split(strings.TrimSuffix(appliable(m.JSON), "\n"), "\n"), math.MaxInt)
	}
	d.markup("</details>")
}

// appliable returns an object as YAML, without the metadata that the API server
// sets. What is not an object is returned as it is.
func appliable(manifest []byte) string {
	var object, metadata map[string]json.RawMessage
	if json.Unmarshal(manifest, &object) != nil {
		return string(manifest)
	}
	if json.Unmarshal(object["metadata"], &metadata) == nil {
		for _, key := range []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"} {
			delete(metadata, key)
		}
		object["metadata"], _ = json.Marshal(metadata) // It has just been parsed.
	}
	text, err := yaml.Marshal(object)
	if err != nil {
		return string(manifest)
	}
	return string(text)
}
