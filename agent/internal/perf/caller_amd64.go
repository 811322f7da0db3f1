package perf

const (
	registerMask  = 1<<6 | 1<<7 // BP, SP
	registerCount = 2
)

// SkippedCaller returns the return address that the chain lacks when the current
// function has no frame, or is just building it. stackUsed is what it has pushed so far.
func (s *Sample) SkippedCaller(stackUsed int) (uint64, bool) {
	switch {
	case len(s.registers) < registerCount || len(s.top) < 2:
	case stackUsed == 0:
		return s.top[0], true
	case stackUsed == 8 && s.registers[0] != s.registers[1]:
		return s.top[1], true
	}
	return 0, false
}
