package code

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Verb is an HTTP method, as the client's request counters spell it.
type Verb string

// The verbs. Unknown is a request whose stack does not tell.
const (
	Unknown Verb = ""
	Get     Verb = "GET"
	Post    Verb = "POST"
	Put     Verb = "PUT"
	Patch   Verb = "PATCH"
	Delete  Verb = "DELETE"
)

var verbs = map[string]Verb{
	"Get": Get, "List": Get, "Watch": Get, "Create": Post,
	"Update": Put, "UpdateStatus": Put, "UpdateScale": Put, "Replace": Put,
	"Patch": Patch, "Apply": Patch, "ApplyStatus": Patch,
	"Delete": Delete, "DeleteCollection": Delete, "DeleteAllOf": Delete, "DeleteWithOptions": Delete,
}

// Reach is which part of an object a call can write.
type Reach int

const (
	// Either is a call that takes its subresource, if any, as an argument, as client-go's patches do.
	Either Reach = iota
	Body
	Status
	Scale
	// Subresource is controller-runtime's one client for them all. Its updates and patches are mostly for the status.
	Subresource
)

// Reaches reports whether a call can write a subresource, or the object itself if that is empty.
func (r Reach) Reaches(subresource string) bool {
	switch r {
	case Body:
		return subresource == ""
	case Status:
		return subresource == "status"
	case Scale:
		return subresource == "scale"
	case Subresource:
		return subresource != ""
	}
	return true
}

// Site is a line of the operator that makes a request.
type Site struct {
	// Stack holds the operator's own frames as far as the call.
	Stack stacks.ID
	Part  Part
	// Entry holds them as far as the reconciler.
	Entry stacks.ID
	Verb  Verb
	Reach Reach
	// Resource is set by a generated client that names it, in lower case.
	Resource string
	// Read is "get", "list" or "watch" for a read whose stack tells which.
	Read string
	// External is a request that does not go through Kubernetes' REST client.
	External bool
	// Retried says that the call is under client-go's retry helper.
	Retried bool
	// DryRun says that the call goes through a client that asks the API server to store nothing.
	DryRun bool
}

// Writes reports whether the site may change an object.
func (s Site) Writes() bool { return s.Verb != Get && !s.External && !s.DryRun }

// WritesStatus reports whether the site most likely writes an object's status.
func (s Site) WritesStatus() bool {
	return s.Reach == Status || s.Reach == Subresource && (s.Verb == Put || s.Verb == Patch)
}

// Call names the request as the client's method would.
func (s Site) Call() string {
	name := map[Verb]string{Get: "Get", Post: "Create", Put: "Update", Patch: "Patch", Delete: "Delete"}[s.Verb]
	switch {
	case s.External:
		return "HTTP request"
	case s.WritesStatus():
		return name + "Status"
	case s.Reach == Scale:
		return name + "Scale"
	}
	return name
}

// SiteOf returns the request that a stack is making. Leader election and event
// recording are nobody's site.
func (x *Index) SiteOf(id stacks.ID) (Site, bool) {
	if f := x.factsOf(id); f.seen&calling == 0 || f.own == 0 {
		return Site{}, false
	}
	// Only the frames as far as the last client's matter, and many stacks share those.
	for _, frame := x.Pop(id); x.traitsOf(frame)&calling == 0; _, frame = x.Pop(id) {
		id, _ = x.Pop(id)
	}
	site, ok := x.sites[id]
	if !ok {
		site = x.findSite(id)
		x.sites[id] = site
	}
	return site, site.Stack != 0
}

func (x *Index) findSite(id stacks.ID) Site {
	var site Site
	frames := x.Frames(id)
	for i, f := range frames {
		name := f.Function
		switch {
		case containsAny(name, "tryAcquireOrRenew", "client-go/tools/record.", "client-go/tools/events.", "cache.(*Reflector)", "client-go/discovery"):
			return Site{}
		case strings.Contains(name, "client-go/util/retry."):
			site.Retried = true
			continue
		case isClient(name) && verbs[method(name)] != Unknown:
			site.Verb, site.Reach, site.Resource = verbs[method(name)], reachOf(frames[i:]), resourceOf(name)
			if site.Verb == Get {
				site.Read = strings.ToLower(method(name))
			}
			site.DryRun = slices.ContainsFunc(frames[i:], func(f stacks.Frame) bool { return strings.Contains(f.Function, "(*dryRun") })
		case strings.Contains(name, "client-go/rest.(*Request).") && i > 0:
			site.Verb = verbs[method(frames[i-1].Function)]
		case strings.HasPrefix(name, "net/http.(*Client)."):
			site.External = true
		default:
			continue
		}
		for range len(frames) - i {
			id, _ = x.Pop(id)
		}
		site.Stack, site.Part, site.Entry = x.Own(id), x.PartOf(id), x.Entry(id)
		return site
	}
	return Site{}
}

func isClient(function string) bool {
	pkg := stacks.Package(function)
	return isGeneratedClient(pkg) || slices.Contains([]string{
		"sigs.k8s.io/controller-runtime/pkg/client", "k8s.io/cli-runtime/pkg/resource",
		"k8s.io/client-go/gentype", "k8s.io/client-go/dynamic", "k8s.io/client-go/metadata", "k8s.io/client-go/scale",
	}, pkg)
}

func reachOf(client []stacks.Frame) Reach {
	name := client[0].Function
	calls := func(parts ...string) bool {
		return slices.ContainsFunc(client, func(f stacks.Frame) bool {
			return isClient(f.Function) && containsAny(stacks.Short(f.Function), parts...)
		})
	}
	typed := isGeneratedClient(stacks.Package(name)) || strings.Contains(name, "/gentype.")
	switch {
	case calls("Status", "statusWriter"):
		return Status
	case calls("UpdateScale", "ScaleClient)"):
		return Scale
	case calls("SubResource", "subResource"):
		return Subresource
	case strings.Contains(name, "controller-runtime/"), typed && verbs[method(name)] != Patch:
		return Body
	}
	return Either
}

// resourceOf reads "v1.(*serviceAccounts).Create". Newer generated clients share one generic type.
func resourceOf(function string) string {
	if !isGeneratedClient(stacks.Package(function)) {
		return ""
	}
	_, receiver, _ := strings.Cut(function, "(*")
	receiver, _, _ = strings.Cut(receiver, ")")
	return strings.ToLower(receiver)
}
