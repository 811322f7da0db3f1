package churnctl_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/internal/testutil/compat"
)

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
