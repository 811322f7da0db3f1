//go:build !amd64

package perf

const (
	registerMask  = 1 << 30 // LR on arm64, the only other architecture on which Go keeps frame pointers
	registerCount = 1
)

// SkippedCaller returns the return address that the chain lacks when the current
// function has no frame. stackUsed is what it has pushed so far.
func (s *Sample) SkippedCaller(stackUsed int) (uint64, bool) {
	if stackUsed != 0 || len(s.registers) < registerCount {
		return 0, false
	}
	return s.registers[0], true
}
