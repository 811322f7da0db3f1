package source

import (
	"slices"
	"testing"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestIncidentsBeforeThePeriodAreNamed(t *testing.T) {
	var said []string
	s := &Source{
		flags:   &Flags{env: &Env{Progress: func(line string) { said = append(said, line) }}},
		history: &history{period: period{now.Add(-time.Hour), now}},
	}
	s.pointToEarlier([]*churnv1.Incident{
		{Fingerprint: "a1", Cause: "busy-loop", LastSeenUnixNano: now.Add(-time.Minute).UnixNano()},
		{Fingerprint: "b2", Cause: "field-fight", LastSeenUnixNano: now.Add(-9 * time.Hour).UnixNano()},
	})
	want := "Incidents before this period, which --incident reads: b2 (field-fight, until 2026-01-10T03:00:00Z)."
	if !slices.Equal(said, []string{want}) {
		t.Errorf("got %q, want %q", said, want)
	}
}
