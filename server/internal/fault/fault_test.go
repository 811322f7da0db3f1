package fault

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// install is "CLUSTER CALL-PATH IMAGE...": the images that ran in turn, with a ! after those that had the fault.
type install string

func (i install) read(started int64) (*churnv1.Incident, []*churnv1.ImagePeriod) {
	fields := strings.Fields(string(i))
	in := &churnv1.Incident{
		Cluster: fields[0], Fingerprint: fields[0], Cause: "noop-writes", Workload: "Deployment/op", StartUnixNano: started,
		Episodes: []*churnv1.Incident_Episode{{StartUnixNano: 1000}}, LastSeenUnixNano: 2000,
	}
	if fields[1] != "?" {
		in.CallPath = strings.Split(fields[1], ">")
	}
	var periods []*churnv1.ImagePeriod
	for n, image := range fields[2:] {
		image, faulty := strings.CutSuffix(image, "!")
		periods = append(periods, &churnv1.ImagePeriod{Cluster: fields[0], Workload: in.GetWorkload(), Image: image, StartUnixNano: started + int64(n)})
		if faulty {
			in.Image, in.Episodes[0].Images = image, append(in.Episodes[0].Images, image)
		}
	}
	return in, periods
}

func TestGroup(t *testing.T) {
	for name, c := range map[string]struct {
		installs []install
		want     string
	}{
		"a bad release":            {[]install{"a R>U op:1.9 op:1.10!", "b R>U op:1.9 op:1.10! op:1.11!"}, "op [a b] [1.10 1.11] after 1.9;"},
		"a cluster skips it":       {[]install{"a R>U op:v1.2.0 op:v1.4.0!", "b R>U op:v1.2.1 op:v1.3.0!"}, "op [a b] [v1.3.0 v1.4.0] after v1.2.1;"},
		"a later fix is not first": {[]install{"a R>U op:1.0! op:1.1", "b R>U op:1.0!"}, "op [a b] [1.0] after ;"},
		"quiet in one cluster":     {[]install{"a R>U op:1.0 op:1.1!", "b R>U op:1.0!"}, "op [a b] [1.0 1.1] after ;"},
		"mirrors":                  {[]install{"a R>U eu.test/x/op:1.0!", "b R>U us.test:5000/x/op:1.0@sha256:ab!"}, "x/op [a b] [1.0] after ;"},
		"digests go by time":       {[]install{"a R>U op@sha256:ff op@sha256:00!", "b R>U op@sha256:00!"}, "op [a b] [sha256:00] after sha256:ff;"},
		"a sidecar is no version":  {[]install{"a R>U proxy:0.1 op:1.0!", "b R>U op:1.0!"}, "op [a b] [1.0] after ;"},
		"an unlisted incident":     {[]install{"a R>U op:1.0 op:1.1!", "b R>U op:1.1!", "hidden R>U op:1.0!"}, "op [a b] [1.0 1.1] after ;"},
		"a renamed function":       {[]install{"a R>U op:1.0 op:1.1!", "b R>U op:1.1!", "c R>P op:1.0!"}, "op [a b] [1.1] after ;"},
		"another path":             {[]install{"a R>U op:1.0!", "b R>P op:1.0!"}, ""},
		"another image":            {[]install{"a R>U op:1.0!", "b R>U other:1.0!"}, ""},
		"one cluster":              {[]install{"a R>U op:1.0!", "a R>U op:1.0!"}, ""},
		"no culprit":               {[]install{"a ?", "b ?"}, ""},
		"a cluster lacks the path": {[]install{"a ? op:1.0!", "b R>U op:1.0!"}, "op [a b] [1.0] after ;"},
		"which of two paths":       {[]install{"a ? op:1.0!", "b R>U op:1.0!", "c R>P op:1.0!"}, ""},
		"in another version":       {[]install{"a ? op:0.9!", "b R>U op:1.0!"}, ""},
	} {
		var incidents []*churnv1.Incident
		var all []*churnv1.ImagePeriod
		for n, i := range c.installs {
			in, periods := i.read(int64(10 * (n + 1)))
			incidents, all = append(incidents, in), append(all, periods...)
		}
		listed := slices.DeleteFunc(slices.Clone(incidents), func(in *churnv1.Incident) bool { return in.GetCluster() == "hidden" })
		faults, err := Group(listed, incidents, func(string) ([]*churnv1.ImagePeriod, error) { return all, nil })
		var got string
		for _, f := range faults {
			got += fmt.Sprintf("%s %v %v after %s;", f.GetImage(), f.GetClusters(), f.GetVersions(), f.GetCleanVersion())
		}
		if got != c.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

func FuzzParseImage(f *testing.F) {
	f.Add("registry.test:5000/team/operator:v1@sha256:0123456789abcdef")
	f.Fuzz(func(t *testing.T, reference string) {
		if i := parseImage(reference); i.version == "" || !strings.Contains(reference, i.repository) {
			t.Errorf("%q is read as %+v", reference, i)
		}
	})
}
