// Package code reads call stacks with what is known of Go's and Kubernetes'
// libraries: whose code a frame is, which request a stack makes, and what its
// CPU is spent for.
package code

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// standard holds the standard library's top folders. A missing dot does not
// tell, since a module may be called "myoperator".
var standard = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin
	reflect regexp runtime slices sort strconv strings sync syscall testing text time unicode unique unsafe vendor weak`)

// libraries are what every operator is built on. Not all of k8s.io is: some operators live there.
var libraries = []string{
	"k8s.io/api/", "k8s.io/apimachinery/", "k8s.io/apiextensions-apiserver/", "k8s.io/cli-runtime/", "k8s.io/client-go/",
	"k8s.io/component-base/", "k8s.io/klog", "k8s.io/kube-openapi/", "k8s.io/utils/",
	"sigs.k8s.io/controller-runtime", "sigs.k8s.io/json", "sigs.k8s.io/structured-merge-diff/", "sigs.k8s.io/yaml",
	"golang.org/x/", "google.golang.org/protobuf/", "gopkg.in/yaml", "go.yaml.in/", "go.uber.org/", "github.com/google/uuid",
	"github.com/go-logr/", "github.com/gogo/protobuf/", "github.com/json-iterator/", "github.com/modern-go/",
	"github.com/prometheus/client_golang/",
}

func isPlumbing(function string) bool {
	pkg := stacks.Package(function)
	// Assembly routines, compiler-made functions and bare addresses have no package.
	return pkg == function || strings.HasPrefix(function, "type:") || IsLibrary(pkg)
}

// IsLibrary reports whether a package is part of what every operator is built on.
func IsLibrary(pkg string) bool {
	if top, _, _ := strings.Cut(pkg, "/"); slices.Contains(standard, top) {
		return true
	}
	return isGeneratedClient(pkg) || slices.ContainsFunc(libraries, func(prefix string) bool { return strings.HasPrefix(pkg, prefix) })
}

// isGeneratedClient knows the layout that Kubernetes' client generator gives to an operator's own clients.
func isGeneratedClient(pkg string) bool {
	return strings.Contains(pkg, "/typed/") && (strings.Contains(pkg, "client") || strings.Contains(pkg, "versioned"))
}

// method returns a function's own name, without package, receiver or closure numbers.
func method(function string) string {
	parts := strings.Split(strings.ReplaceAll(stacks.Short(function), "[...]", ""), ".")
	for len(parts) > 2 && isClosure(parts[len(parts)-1]) {
		parts = parts[:len(parts)-1]
	}
	return strings.TrimSuffix(parts[len(parts)-1], "-fm")
}

func isClosure(name string) bool {
	name = strings.TrimRight(name, "0123456789")
	return name == "" || name == "func" || name == "gowrap" || name == "deferwrap"
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
