package mask

import (
	"slices"
	"strings"
)

// place is where in an object a value stands, which decides how much of it is kept.
type place struct {
	// keys are the fields that lead there, without the lists' items.
	keys []string
	// involved, context and builtin describe the object: it is in the scope, it may
	// explain an operator, and its kind is one of Kubernetes' own.
	involved, context, builtin bool
	// opaque says that the content is the user's own, as a ConfigMap's is. Not even a number is kept there.
	opaque bool
	// userKeyed says that the keys from here on are the user's choice, and not a schema's.
	userKeyed bool
	// changed says that this is a change's text, in which a number cannot be told from a string.
	changed bool
	// time is that of the record, in Unix nanoseconds.
	time int64
}

var (
	opaqueFields = setOf("data binaryData stringData configMapData env envs environment args command")
	labelFields  = setOf("labels matchLabels selector nodeSelector")
)

// isOpaque also knows the spellings in custom resources, such as extraEnv and extraArgs.
func isOpaque(key string) bool {
	suffixes := []string{"Env", "Envs", "EnvVars", "envVars", "Variables", "Args"}
	return opaqueFields[key] || slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(key, s) })
}

func (p place) enter(key string) place {
	p.keys = append(slices.Clip(p.keys), key)
	p.opaque = p.opaque || isOpaque(key)
	lower := strings.ToLower(key)
	isMetadataMap := labelFields[key] || strings.HasSuffix(lower, "labels") || strings.HasSuffix(lower, "annotations")
	p.userKeyed = p.userKeyed || p.opaque || isMetadataMap
	return p
}

func (p place) key() string    { return p.fromEnd(1) }
func (p place) parent() string { return p.fromEnd(2) }

func (p place) fromEnd(n int) string {
	if len(p.keys) < n {
		return ""
	}
	return p.keys[len(p.keys)-n]
}

func (p place) isUnder(top string) bool { return len(p.keys) > 0 && p.keys[0] == top }

func (p place) isArguments() bool {
	return p.key() == "args" || p.key() == "command" || strings.HasSuffix(p.key(), "Args")
}

// isState reports whether this is a condition's type, a reason or a phase.
func (p place) isState() bool {
	isConditions := func(key string) bool { return strings.HasSuffix(strings.ToLower(key), "conditions") }
	switch p.key() {
	case "type":
		return isConditions(p.parent())
	case "reason", "phase":
		// An Event's reason is at its top.
		return p.isUnder("status") || len(p.keys) == 1 && p.builtin
	}
	// The change of a list of conditions shows them by their types.
	return isConditions(p.key())
}

var nameFields = setOf(`name names namespace namespaces installedCSV currentCSV meta.helm.sh/release-name
	meta.helm.sh/release-namespace kubectl.kubernetes.io/default-container`)

// isName reports whether this is the name of an object, or a label's value, which is often one.
func (p place) isName() bool {
	key := p.key()
	isLabel := labelFields[p.parent()] || p.parent() == "matchExpressions" && key == "values"
	return isLabel || nameFields[key] || strings.HasSuffix(key, "Name") || strings.HasSuffix(key, "Namespace")
}
