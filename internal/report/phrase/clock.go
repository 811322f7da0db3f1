package phrase

import (
	"fmt"
	"time"
)

// ClockOffset says that an agent's clock is ahead of the server's, or behind it if the offset is negative.
func ClockOffset(agent, node string, offset time.Duration) string {
	side := "ahead of"
	if offset < 0 {
		side = "behind"
	}
	return fmt.Sprintf("The clock of %s is %s %s the server's. Its records are corrected for that; check NTP on both nodes.",
		Join(" on ", agent, node), offset.Abs().Round(time.Second), side)
}
