package scene

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
)

// logsName says so if a process's log keeps naming a loop's objects or their owners.
func logsName(p *process.Process, l *churn.Loop) string {
	n := 0
	counted := map[*churn.Object]bool{}
	for _, m := range l.Members {
		for _, o := range m.Lineage() {
			if !counted[o] {
				counted[o], n = true, n+p.Mentions(o.Key)
			}
		}
	}
	if n < 3 || n < len(l.Steps)/20 {
		return ""
	}
	return fmt.Sprintf("its log names them or their owner %d times", n)
}

// controllerOf returns a process's active controller that is named after a loop's kind or an owner's.
func controllerOf(p *process.Process, l *churn.Loop) *process.Controller {
	for _, o := range l.Members[0].Lineage() {
		for _, c := range p.Controllers {
			if c.Serves(o.Kind) && (c.Rate() > 0 || c.Saturated()) {
				return c
			}
		}
	}
	return nil
}

// controllerAt returns the controller that a reconciler's type is named after.
func controllerAt(p *process.Process, part code.Part) *process.Controller {
	for _, c := range p.Controllers {
		if part.Kind == code.Pass && c.Rate() > 0 && c.Runs(part) {
			return c
		}
	}
	return nil
}
