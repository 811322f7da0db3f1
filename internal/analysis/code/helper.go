package code

import (
	"regexp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// genericName matches a function's name that tells how an object is written, and not which or why.
var genericName = regexp.MustCompile(`(?i)^(?:do|try|create|update|upsert|patch|apply|delete|ensure|write|or|and|with|on|if|retry|conflict|` +
	`needed|changed|not|exists?|server|side|k8s|kube|client|objects?|objs?|resources?|manifests?|unstructured|all)+$`)

// Helpers counts the frames at the end of a path that serve many requests. others are the paths of the process's requests.
func Helpers(path []stacks.Frame, others [][]stacks.Frame) (count int) {
	for i := len(path) - 1; i > 0; i-- {
		// All that a shared function calls is shared too.
		if isShared(path[i:], path[i-1], others) || count == len(path)-1-i && isGeneric(path[i], path[:i]) {
			count = len(path) - i
		}
	}
	return count
}

// isShared reports whether the caller's function comes to the same end from another of its lines.
func isShared(end []stacks.Frame, caller stacks.Frame, others [][]stacks.Frame) bool {
	return slices.ContainsFunc(others, func(other []stacks.Frame) bool {
		at := len(other) - len(end)
		return at > 0 && slices.Equal(other[at:], end) && other[at-1].Function == caller.Function && other[at-1].Line != caller.Line
	}) && caller.Line > 0
}

func isGeneric(f stacks.Frame, callers []stacks.Frame) bool {
	isOwn := func(f stacks.Frame) bool {
		return !strings.Contains(f.File, "@v") && !strings.Contains(f.File, "vendor/")
	}
	return genericName.MatchString(method(f.Function)) || !isOwn(f) && slices.ContainsFunc(callers, isOwn)
}
