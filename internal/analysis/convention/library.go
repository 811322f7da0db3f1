package convention

import (
	"slices"
	"strings"
)

// library is a client that is not written in Go. Its writes go under its user agent, whichever program uses it.
type library struct {
	// managers are the starts of its field managers' names, and runtimes those of the binaries and images that run it.
	managers, runtimes []string
	// shell says that its runtimes also start programs in other languages.
	shell bool
}

var libraries = []library{
	{
		managers: []string{"OpenAPI-Generator", "Swagger-Codegen", "python-", "Python", "kopf", "pykube", "kr8s"},
		runtimes: []string{"python", "kopf", "ansible"},
	},
	{
		managers: []string{"fabric8", "Kubernetes Java Client", "okhttp", "Java-http-client", "Vert.x"},
		runtimes: []string{"java", "openjdk"},
	},
	{managers: []string{"node-fetch", "undici"}, runtimes: []string{"node"}},
	{
		managers: []string{"kubectl", "curl", "Wget"}, shell: true,
		runtimes: []string{"sh", "bash", "ash", "kubectl", "curl", "busybox"},
	},
}

func libraryOf(manager string) library {
	for _, l := range libraries {
		if slices.ContainsFunc(l.managers, func(start string) bool { return strings.HasPrefix(manager, start) }) {
			return l
		}
	}
	return library{}
}

// IsLibraryName reports whether a field manager is named after a client library, and not after the program.
func IsLibraryName(manager string) bool {
	return manager == "Go-http-client" || manager == "unknown" || libraryOf(manager).managers != nil
}

// RunsLibrary reports whether a binary or an image, such as python3.12, runs the library that a manager is named after.
func RunsLibrary(program, manager string) bool {
	return libraryOf(manager).runsIn(program)
}

// IsInterpreter reports whether a binary runs programs that are not written in Go.
func IsInterpreter(binary string) bool {
	return slices.ContainsFunc(libraries, func(l library) bool { return !l.shell && l.runsIn(binary) })
}

func (l library) runsIn(program string) bool {
	return slices.Contains(l.runtimes, strings.TrimRight(program, "0123456789."))
}
