package files

import (
	"encoding/json"
	"io"
	"maps"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	"github.com/churnctl/churnctl/internal/files/internal/textdiff"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var diffFormat = &format{line: func(l plaintext.Line) bool { return textdiff.Recognizes(l.Text) }, read: readDiffs, private: true}

// unnamed stands for the name of an object whose diff does not show it.
const unnamed = "(unnamed)"

// kubectlDiffFile is how kubectl diff names its files: GROUP.VERSION.KIND.NAMESPACE.NAME.
var kubectlDiffFile = regexp.MustCompile(`^(?:(.+)\.)?(v\d\w*)\.([A-Z]\w*)\.([a-z0-9-]*)\.(.+)$`)

func readDiffs(j *job) error {
	diffs, err := textdiff.Parse(j.in)
	if err != nil {
		return err
	}
	var lost losses
	defer lost.noteOn(j.file, "diff")
	for _, d := range diffs {
		if d.Err != nil {
			lost.add(d.Line, d.Err)
			continue
		}
		if len(d.Before)+len(d.After) == 0 {
			continue
		}
		ref := refOfDiff(d)
		change, err := j.compare(asObject(d.Before, ref), asObject(d.After, ref))
		if err != nil {
			lost.add(d.Line, err)
			continue
		}
		if len(change.GetFields()) == 0 {
			change.Detail = churnv1.Change_DETAIL_UNSPECIFIED
		}
		if ref.GetKind() == "" {
			hideValues(change)
		}
		change.Object = ref
		j.infer(change)
	}
	return nil
}

// refOfDiff names the object as far as the hunks or the header do.
func refOfDiff(d textdiff.Diff) *churnv1.ObjectRef {
	if m := kubectlDiffFile.FindStringSubmatch(own(path.Base(d.File))); m != nil {
		return &churnv1.ObjectRef{Group: m[1], Version: m[2], Kind: m[3], Namespace: m[4], Name: m[5]}
	}
	text := func(fields map[string]any, key string) string {
		s, _ := fields[key].(string)
		return own(s)
	}
	meta, _ := d.After["metadata"].(map[string]any)
	ref := &churnv1.ObjectRef{Kind: text(d.After, "kind"), Namespace: text(meta, "namespace"), Name: text(meta, "name"), Uid: text(meta, "uid")}
	ref.Group, ref.Version = splitAPIVersion(text(d.After, "apiVersion"))
	if ref.Name == "" {
		ref.Name = unnamed
	}
	return ref
}

// asObject gives some fields the identity that it takes to compare them.
func asObject(fields map[string]any, ref *churnv1.ObjectRef) string {
	object, meta := maps.Clone(fields), map[string]any{}
	if shown, ok := fields["metadata"].(map[string]any); ok {
		maps.Copy(meta, shown)
	}
	meta["name"], meta["namespace"], meta["uid"] = ref.GetName(), ref.GetNamespace(), ref.GetUid()
	object["metadata"], object["kind"], object["apiVersion"] = meta, ref.GetKind(), path.Join(ref.GetGroup(), ref.GetVersion())
	data, _ := json.Marshal(object) // It was decoded from JSON.
	return string(data)
}

// hideValues keeps only the hashes of what may be a Secret's data, or a copy of it. Times stay, for the pace.
func hideValues(change *churnv1.Change) {
	for _, f := range change.GetFields() {
		if strings.HasPrefix(f.GetPath(), "spec.") || strings.HasPrefix(f.GetPath(), "status.") {
			continue
		}
		for _, v := range []*churnv1.Value{f.GetBefore(), f.GetAfter()} {
			if _, err := time.Parse(time.RFC3339, v.GetText()); v != nil && err != nil {
				v.Text = ""
			}
		}
	}
}

// withoutDiffs blanks the hunks in a text, which would read as objects with parts missing.
func withoutDiffs(in io.Reader) (io.Reader, error) {
	var text strings.Builder
	var hunks textdiff.Scanner
	for line, err := range plaintext.Lines(in) {
		if err != nil {
			return nil, err
		}
		if !hunks.Inside(line.Text) {
			text.WriteString(line.Text)
		}
		if line.Ended {
			text.WriteByte('\n')
		}
	}
	return strings.NewReader(text.String()), nil
}
