package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type only string

func (only) All() bool                      { return false }
func (o only) Allows(namespace string) bool { return namespace == string(o) }

func parse(t *testing.T, text string) *churnv1.Record {
	r := &churnv1.Record{}
	if err := prototext.Unmarshal([]byte(text), r); err != nil {
		t.Fatal(err)
	}
	return r
}

func narrowed(t *testing.T, texts ...string) (out []*churnv1.Record) {
	f := newClusterFilter(only("shop"), func(r *churnv1.Record) error {
		out = append(out, r)
		return nil
	})
	for _, text := range texts {
		if err := f.add(parse(t, text)); err != nil {
			t.Fatal(err)
		}
	}
	if err := f.close(); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestEverySignalStaysInItsNamespace(t *testing.T) {
	samples := map[string]string{
		"profile":  `target{namespace:"NS"} profile{pprof:"mark"}`,
		"trace":    `target{namespace:"NS"} trace{frames{function:"mark"}}`,
		"metrics":  `target{namespace:"NS"} metrics{series{name:"mark"}}`,
		"status":   `target{namespace:"NS"} status{scrapes{error:"mark"}}`,
		"gap":      `target{namespace:"NS"} gap{reason:"mark"}`,
		"logs":     `target{namespace:"shop"} logs{lines{namespace:"NS" name:"mark"} lines{message:"started"}}`,
		"change":   `change{object{namespace:"NS" name:"mark"}}`,
		"object":   `object{ref{namespace:"NS" name:"mark"}}`,
		"audit":    `audit{object{namespace:"NS" name:"mark"}}`,
		"summary":  `summary{namespace:"shop" objects{ref{namespace:"NS" name:"mark"}}}`,
		"stretch":  `target{namespace:"NS" pod:"mark"} stretch{}`,
		"subject":  `subject{namespace:"NS" name:"mark"}`,
		"coverage": `coverage{namespaces:"NS" watched{kind:"mark"}}`,
	}
	signals := (&churnv1.Record{}).ProtoReflect().Descriptor().Oneofs().ByName("signal").Fields()
	for i := range signals.Len() {
		name := string(signals.Get(i).Name())
		for _, namespace := range []string{"shop", "bank", ""} {
			got := fmt.Sprint(narrowed(t, strings.ReplaceAll(samples[name], "NS", namespace)))
			if strings.Contains(got, "mark") != (namespace == "shop") {
				t.Errorf("%s in %q gives %s", name, namespace, got)
			}
		}
	}
	got := narrowed(t, `gap{reason:"mark" advice:"mark" count:3}`, `profile{pprof:"mark"}`)
	if len(got) != 1 || got[0].GetGap().GetCount() != 3 || strings.Contains(fmt.Sprint(got), "mark") {
		t.Errorf("records without a target give %v", got)
	}
}

func TestCoverageClaimsOnlyWhatWasShown(t *testing.T) {
	got := narrowed(t,
		`coverage{everything:true watched{kind:"Pod" object_count:900} watched{kind:"Node" cluster_scoped:true} unwatched{kind:"Secret"}}`,
		`change{object{kind:"Widget" namespace:"shop"}}`, `change{object{kind:"Pod" namespace:"shop"}}`, `change{object{kind:"Vault" namespace:"bank"}}`)
	want := parse(t, `coverage{namespaces:"shop" watched{kind:"Pod"} watched{kind:"Widget"}
		unwatched{kind:"Secret"} unwatched{kind:"Node" cluster_scoped:true reason:"withheld by the server"}}`)
	if len(got) != 4 || got[3].GetGap().GetAdvice() == "" {
		t.Fatalf("got %v, want two changes, the coverage and a gap", got)
	}
	if diff := cmp.Diff(want, got[2], protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestAWatchGapStaysInItsNamespace(t *testing.T) {
	got := narrowed(t, `gap{resource:"pods" namespace:"bank"}`, `gap{resource:"pods" namespace:"shop"}`, `gap{resource:"pods"}`)
	if len(got) != 2 || got[0].GetGap().GetNamespace() != "shop" || got[1].GetGap().GetResource() != "pods" {
		t.Errorf("got %v, want the gap in shop and the one in all namespaces", got)
	}
}
