package agent

import (
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/compat"
)

func TestCompatFlags(t *testing.T) { compat.Names(t, "flags-churn-agent", compat.Flags(Command())) }
