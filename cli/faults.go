package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/text"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// fault is the incidents that several clusters have in common.
type fault struct {
	Cause        string    `json:"cause"`
	Image        string    `json:"image"`
	CallPath     []string  `json:"callPath"`
	Clusters     []string  `json:"clusters"`
	Fingerprints []string  `json:"fingerprints"`
	OpenCount    uint32    `json:"openCount"`
	Cores        float64   `json:"cores"`
	Start        time.Time `json:"start"`
	Versions     []string  `json:"versions"`
	SinceVersion string    `json:"sinceVersion"`
	CleanVersion string    `json:"cleanVersion,omitempty"`
}

func faultOf(f *churnv1.Fault) fault {
	return fault{
		Cause: f.GetCause(), Image: f.GetImage(), CallPath: f.GetCallPath(),
		Clusters: f.GetClusters(), Fingerprints: f.GetFingerprints(),
		OpenCount: f.GetOpenCount(), Cores: f.GetCores(), Start: utc(f.GetStartUnixNano()),
		Versions: f.GetVersions(), SinceVersion: f.GetSinceVersion(), CleanVersion: f.GetCleanVersion(),
	}
}

func writeFaults(a *app, faults []fault) error {
	var rows [][]string
	var notes []string
	for _, f := range faults {
		rows = append(rows, []string{
			f.Cause, f.Image, phrase.SinceVersion(f.SinceVersion, f.CleanVersion), fmt.Sprint(len(f.Clusters)),
			fmt.Sprintf("%d/%d", f.OpenCount, len(f.Fingerprints)), coresCell(f.Cores), timeCell(f.Start), f.Fingerprints[0],
		})
		notes = append(notes, f.note())
	}
	header := []string{"CAUSE", "IMAGE", "VERSION", "CLUSTERS", "OPEN", "CORES", "START", "EXAMPLE"}
	return text.TableWithNotes(a.stdout, header, rows, notes, a.textOptions())
}

func (f fault) note() string {
	note := "In " + someClusters(f.Clusters)
	if len(f.CallPath) == 0 {
		return note + ". The call path is not known."
	}
	var path []string
	for _, function := range f.CallPath {
		path = append(path, function[strings.LastIndexByte(function, '/')+1:])
	}
	return note + ": " + strings.Join(path, " > ")
}

// someClusters names the first few.
func someClusters(names []string) string {
	var shown []string
	for _, name := range names {
		shown = append(shown, cmp.Or(name, "the unnamed cluster"))
	}
	return phrase.Few(shown, 5)
}

// withClusters adds a column for each row's cluster, if they are not all the same.
func withClusters(header []string, rows [][]string, clusters []string) []string {
	if !slices.ContainsFunc(clusters, func(name string) bool { return name != clusters[0] }) {
		return header
	}
	for i := range rows {
		rows[i] = append(rows[i], clusters[i])
	}
	return append(header, "CLUSTER")
}
