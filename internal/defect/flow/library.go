package flow

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/analysis/code"
)

// Callee names what a call runs. It is zero for a function value, and a builtin has only a Name.
type Callee struct{ Package, Receiver, Name string }

// CalleeOf names the function, or the interface's method, that a value or instruction calls.
func CalleeOf(instr any) Callee {
	call, ok := instr.(ssa.CallInstruction)
	if !ok {
		return Callee{}
	}
	common := call.Common()
	if builtin, ok := common.Value.(*ssa.Builtin); ok {
		return Callee{Name: builtin.Name()}
	}
	object := common.Method
	if static := common.StaticCallee(); static != nil {
		object, _ = static.Object().(*types.Func)
	} else if load, ok := common.Value.(*ssa.UnOp); ok && object == nil {
		// controller-runtime offers its functions again as variables.
		if global, ok := load.X.(*ssa.Global); ok && code.IsLibrary(global.Pkg.Pkg.Path()) {
			return Callee{Package: global.Pkg.Pkg.Path(), Name: global.Name()}
		}
	}
	if object == nil || object.Pkg() == nil {
		return Callee{}
	}
	c := Callee{Package: object.Pkg().Path(), Name: object.Name()}
	if receiver := object.Signature().Recv(); receiver != nil {
		c.Receiver = TypeName(receiver.Type())
	}
	return c
}

// In reports whether the callee's import path ends in one of these.
func (c Callee) In(packages ...string) bool {
	return slices.ContainsFunc(packages, func(p string) bool { return c.Package == p || strings.HasSuffix(c.Package, "/"+p) })
}

// Is reports whether the callee has one of these names.
func (c Callee) Is(names ...string) bool { return slices.Contains(names, c.Name) }

// Starts reports whether the callee's name starts with one of these.
func (c Callee) Starts(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(c.Name, prefix) })
}

func isLibraryType(t types.Type) bool { return TypePackage(t) != "" && code.IsLibrary(TypePackage(t)) }

// Request is a call that reads or writes API objects.
type Request struct {
	// Verb is Get, List, Create, Update, Patch, Apply, Delete or Mutate. Mutate reads the object, runs a function and writes.
	Verb string
	// Objects are the arguments that it sends or fills in.
	Objects []ssa.Value
	// Cached says that it may be served from an informer's map, and so in no order.
	Cached bool
}

// Reads reports whether the request fetches objects.
func (r Request) Reads() bool { return r.Verb == "Get" || r.Verb == "List" }

// Writes reports whether the request sends an object.
func (r Request) Writes() bool { return r.Verb != "" && r.Verb != "Delete" && !r.Reads() }

const runtimeClient = "sigs.k8s.io/controller-runtime/pkg/client"

// RequestOf knows the calls of controller-runtime, of typed and dynamic clients, and of listers.
// It goes by their parameters, so that an operator's own interface for a client counts too.
func RequestOf(instr any) Request {
	c := CalleeOf(instr)
	verb := strings.TrimSuffix(strings.TrimSuffix(c.Name, "Status"), "Scale")
	isCache := strings.HasSuffix(c.Receiver, "Lister") || c.In("client-go/tools/cache", "client-go/listers")
	switch {
	case isCache && c.Is("Get", "GetByKey"):
		return Request{Verb: "Get", Cached: true}
	case isCache && c.Is("List", "ByIndex", "Index", "ListKeys"):
		return Request{Verb: "List", Cached: true}
	case c.In("controller-runtime", "controllerutil") && c.Is("CreateOrUpdate", "CreateOrPatch"):
		return Request{Verb: "Mutate", Objects: instr.(ssa.CallInstruction).Common().Args[2:3]}
	case c.Receiver == "" || !slices.Contains([]string{"Get", "List", "Create", "Update", "Patch", "Apply", "Delete"}, verb):
		return Request{}
	}
	call := instr.(ssa.CallInstruction).Common()
	if static := call.StaticCallee(); static != nil && withBody(static) != nil {
		return Request{}
	}
	var r Request
	// A client from before 2020 takes no options, and any runtime.Object.
	if strings.Contains(c.Package, "/typed/") || c.Package == runtimeClient {
		r.Verb, r.Cached = verb, c.Package == runtimeClient
	}
	for _, arg := range Arguments(call)[1:] {
		t := arg.Type()
		if list, ok := t.(*types.Slice); ok {
			t = list.Elem()
		}
		isOption := strings.HasSuffix(strings.TrimSuffix(TypeName(t), "s"), "Option")
		if TypePackage(t) == runtimeClient || isOption && strings.HasSuffix(TypePackage(t), "/meta/v1") {
			r.Verb, r.Cached = verb, TypePackage(t) == runtimeClient
		}
		// Any other patch is worked out from the object.
		if TypeName(t) == "Patch" && !CalleeOf(arg).Is("RawPatch") {
			continue
		}
		if isShared(arg.Type()) && !isOption && !IsContext(t) && !types.Identical(t, types.Typ[types.String]) {
			r.Objects = append(r.Objects, arg)
		}
	}
	if r.Verb == "" {
		return Request{}
	}
	return r
}

// metadata are the fields for which every object has a getter and a setter.
var metadata = strings.Fields(`Name GenerateName Namespace UID ResourceVersion Generation CreationTimestamp DeletionTimestamp
	Labels Annotations Finalizers OwnerReferences ManagedFields`)

// accessed returns the field that a method such as GetLabels or SetLabels stands for.
func accessed(c Callee, prefix string) (Path, bool) {
	field, ok := strings.CutPrefix(c.Name, prefix)
	if !ok || c.Receiver == "" || !slices.Contains(metadata, field) {
		return nil, false
	}
	if field == "UID" {
		return named("uid"), true
	}
	return named(strings.ToLower(field[:1]) + field[1:]), true
}

// part returns the argument of which a library's call returns a part, and the path to that part.
func (g *Graph) part(call ssa.CallInstruction, f *Frame) (whole ssa.Value, at Path, ok bool) {
	c, args := CalleeOf(call), Arguments(call.Common())
	if field, ok := accessed(c, "Get"); ok {
		return args[0], field, true
	}
	switch {
	case c.Is("GetObjectMeta", "UnstructuredContent") && len(args) == 1, c.In("api/meta") && c.Is("Accessor"), isBuilder(c):
		return args[0], nil, true
	case c.In("api/meta") && c.Is("ExtractList"):
		return args[0], named("items"), true
	case c.In("api/meta") && c.Is("FindStatusCondition"):
		return args[0], Path{Item}, true
	case c.In("unstructured") && c.Starts("Nested"):
		return args[0], g.nested(args[1], f), true
	}
	return nil, nil, false
}

func isBuilder(c Callee) bool {
	return strings.HasSuffix(c.Receiver, "ApplyConfiguration") && c.Starts("With")
}

// Spread returns the values of a variadic argument, if they are written out at the call.
func Spread(list ssa.Value) (values []ssa.Value) {
	slice, ok := list.(*ssa.Slice)
	if !ok {
		return nil
	}
	array, ok := slice.X.(*ssa.Alloc)
	if !ok {
		return nil
	}
	for _, user := range *array.Referrers() {
		if item, ok := user.(*ssa.IndexAddr); ok {
			for _, user := range *item.Referrers() {
				if store, ok := user.(*ssa.Store); ok {
					values = append(values, store.Val)
				}
			}
		}
	}
	return values
}

func (g *Graph) nested(fields ssa.Value, f *Frame) (path Path) {
	for _, field := range Spread(fields) {
		path = append(path, g.keySteps(field, f)...)
	}
	return path
}

// update is what a library's call does to one of its arguments.
type update struct {
	// at is the part that it sets, and from is what that is made of.
	at   Path
	from []ssa.Value
	// replaces says that the old value is gone, and digests that the new one has another shape than its inputs.
	replaces, digests bool
}

// updateBy returns how a library's call changes its argument i.
func (g *Graph) updateBy(call ssa.CallInstruction, i int, f *Frame) (update, bool) {
	c, args := CalleeOf(call), Arguments(call.Common())
	if field, ok := accessed(c, "Set"); ok {
		return update{at: field, from: args[1:], replaces: true}, i == 0
	}
	switch {
	case len(args) < 2:
	case isBuilder(c):
		name := strings.TrimPrefix(c.Name, "With")
		return update{at: named(strings.ToLower(name[:min(1, len(name))]) + name[min(1, len(name)):]), from: args[1:]}, i == 0
	case c.In("meta/v1") && c.Is("SetMetaDataAnnotation", "SetMetaDataLabel"):
		field := named(strings.ToLower(strings.TrimPrefix(c.Name, "SetMetaData")) + "s")
		return update{at: field.Then(g.keySteps(args[1], f)...), from: args[2:], replaces: true}, i == 0
	case c.In("unstructured") && c.Starts("SetNested"):
		return update{at: g.nested(args[2], f), from: args[1:2], replaces: true}, i == 0
	case c.In("controllerutil") && c.Is("AddFinalizer", "RemoveFinalizer"):
		return update{at: named("finalizers").Then(Item), from: args[1:]}, i == 0
	case c.In("api/meta") && c.Is("SetStatusCondition"):
		return update{at: Path{Item}, from: args[1:]}, i == 0
	case c.Is("copy", "SetUnstructuredContent"), c.In("maps") && c.Is("Copy", "Insert"), c.In("mergo"):
		return update{from: args[1:2]}, i == 0
	case c.Is("DeepCopyInto", "Unmarshal", "FromUnstructured"), c.Receiver == "Scheme" && c.Is("Convert"):
		source := 0
		if c.Receiver != "" && !c.Is("DeepCopyInto") {
			source = 1
		}
		return update{from: args[source : source+1]}, i == source+1
	case c.In("text/template", "html/template") && c.Starts("Execute"):
		return update{from: args[2:], digests: true}, i == 1
	case c.In("fmt", "io", "encoding/binary") && c.Starts("Fprint", "Write", "Copy"), c.Is("DeepHashObject"),
		c.Receiver != "" && (c.Starts("Write") || c.Is("Insert", "Encode", "Store") || c.In("net/url")):
		return update{from: args[1:], digests: true}, i == 0
	}
	return update{}, false
}

// sorts reports whether a call sorts its first argument in place.
func sorts(c Callee) bool {
	return c.In("sort") && !c.Starts("Search", "Is") && !strings.HasSuffix(c.Name, "Sorted") || c.In("slices") && c.Starts("Sort") && !c.Starts("Sorted")
}

// IsSorted reports whether the list at an address is sorted in place.
func IsSorted(v ssa.Value) bool {
	return slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool {
		switch user.(type) {
		case *ssa.UnOp, *ssa.MakeInterface, *ssa.ChangeType:
			return IsSorted(user.(ssa.Value))
		}
		return sorts(CalleeOf(user))
	})
}

// returnsSorted reports whether the order of a call's result is independent of that of its arguments.
func returnsSorted(c Callee) bool {
	return c.In("slices") && c.Starts("Sorted", "Min", "Max", "Contains") || c.In("util/sets") && !c.Is("UnsortedList") || c == Callee{Name: "len"}
}

// isTooling knows the arguments that a call works with, and whose content is no part of its result.
func isTooling(t types.Type) bool {
	pkg, name := TypePackage(t), TypeName(t)
	return IsContext(t) || pkg == runtimeClient && !IsObject(t) && name != "ObjectKey" && types.IsInterface(t) && name != "Patch" ||
		strings.HasSuffix(name, "Logger") || name == "Scheme" || strings.HasPrefix(pkg, "k8s.io/client-go/kubernetes")
}

// refersTo reports whether a call makes a key, a reference or a verdict of an object, as Kubernetes' libraries mostly do.
func refersTo(c Callee) bool {
	isKubernetes := strings.HasPrefix(c.Package, "k8s.io/") || strings.HasPrefix(c.Package, "sigs.k8s.io/controller-runtime")
	return isKubernetes && !c.Starts("Encode", "String", "Convert", "Create", "Pretty", "ForHash", "Data") && !strings.Contains(c.Name, "Equal")
}

// referenceFields returns the fields of an object that reach a path in a reference to it.
func referenceFields(c Callee, path Path) []Path {
	version := named("resourceVersion")
	if c.Is("GetReference", "GetPartialReference") && path.Overlaps(version) {
		return []Path{version}
	}
	return []Path{named("name")}
}

// keepsShape reports whether a call's result holds its argument's fields under the same names, though its type is another.
func keepsShape(c Callee) bool {
	return c.Starts("DeepCopy", "Marshal") || c.Is("append", "ToUnstructured", "RawPatch", "ApplyConfigurationFromUnstructured", "JSONToYAML", "YAMLToJSON")
}
