package churnctl_test

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/compat"
)

// It checks the image's other platform on the way. The generated code's names are left to buf.
func TestCompatGoNames(t *testing.T) {
	var names []string
	for path, p := range typeCheck(t, "linux/arm64") {
		name, ours := strings.CutPrefix(path, module)
		if ours && p.Name() != "main" && !slices.Contains(strings.Split(name, "/"), "internal") && !under(name, unpromised...) {
			names = append(names, exported(p)...)
		}
	}
	compat.Names(t, "go", names)
}

var unpromised = []string{"proto", "lab", "bench", "e2e"}

func exported(p *types.Package) (names []string) {
	add := func(name string, t types.Type) {
		names = append(names, fmt.Sprintf("%s.%s %s", strings.TrimPrefix(p.Path(), module), name, spell(t)))
	}
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		if _, isType := object.(*types.TypeName); !isType {
			add(name, object.Type())
			continue
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if method.Obj().Exported() {
				add(name+"."+method.Obj().Name(), method.Type())
			}
		}
		fields, isStruct := object.Type().Underlying().(*types.Struct)
		if !isStruct {
			add(name, object.Type().Underlying())
			continue
		}
		add(name, types.NewStruct(nil, nil))
		for field := range fields.Fields() {
			if field.Exported() {
				add(name+"."+field.Name(), field.Type())
			}
		}
	}
	return names
}

// spell leaves out the names of a function's parameters, which no caller depends on.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		unnamed := func(list *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range list.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
