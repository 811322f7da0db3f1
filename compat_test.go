package churnctl_test

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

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

// The source is read, because a metric with labels is not served until it has a value.
func TestCompatMetrics(t *testing.T) {
	metric := regexp.MustCompile(`^"churn_\w+"$`)
	var names []string
	for _, p := range goList(t, "-deps=false") {
		if !under(strings.TrimPrefix(p.ImportPath, module), "agent", "server") {
			continue
		}
		for _, file := range p.GoFiles {
			syntax, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, file), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(syntax) {
				if literal, ok := node.(*ast.BasicLit); ok && metric.MatchString(literal.Value) {
					names = append(names, strings.Trim(literal.Value, `"`))
				}
			}
		}
	}
	compat.Names(t, "metrics", names)
}

func TestCompatChartValues(t *testing.T) {
	data, err := os.ReadFile("deploy/chart/values.yaml")
	if err != nil {
		t.Fatal(err)
	}
	values, err := yaml.YAMLToJSON(data)
	if err != nil {
		t.Fatal(err)
	}
	compat.Names(t, "values", valuePaths("", values))
}

// valuePaths stops at the values whose insides are Kubernetes' own.
func valuePaths(prefix string, values json.RawMessage) (paths []string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(values, &fields) != nil {
		return nil
	}
	for key, value := range fields {
		if paths = append(paths, prefix+key); key != "resources" && key != "nodeSelector" {
			paths = append(paths, valuePaths(prefix+key+".", value)...)
		}
	}
	return paths
}
