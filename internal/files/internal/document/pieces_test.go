package document

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

var awkward = []string{
	"", "a", "b", "- a", "a: b", "#", "a:", "? a", "1", "null", "[", "a\nb: c\n- d\n\n", " a\n# b", strings.Repeat("long: ", 30),
}

func anyValue(r *rand.Rand, depth int) any {
	mapping, sequence := map[string]any{}, []any{}
	for range r.IntN(5) * min(depth, 1) {
		child := anyValue(r, depth-1)
		mapping[awkward[r.IntN(len(awkward))]], sequence = child, append(sequence, child)
	}
	return []any{mapping, sequence, awkward[r.IntN(len(awkward))]}[r.IntN(3)]
}

func TestWhatKubectlPrintsIsConvertedInPiecesOfAnySize(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		want, _ := json.Marshal(map[string]any{"kind": "Widget", "spec": anyValue(r, 4), "status": anyValue(r, 4)})
		doc, _ := sigsyaml.JSONToYAML(want)
		c := &converter{doc: doc, pieceBytes: 1 + r.IntN(200)}
		if isBlock, err := c.block(0, len(doc), 0); !isBlock || err != nil || !sameJSON(c.out, want) {
			t.Fatalf("got %s, %v from\n%s", c.out, err, doc)
		}
	}
}

func FuzzPiecesMeanWhatTheWholeDoes(f *testing.F) {
	for _, doc := range []string{
		"a:\n- b: 1\n  c:\n  - - d\n    - e\n-\n  f: |+\n    g\n\n# h\ni: j\n",
		"a: &x\n  b: 1\nc:\n  <<: *x\n  d: 2\n",
		"a: \"b\nc: d\"\ne: [f,\ng]\n",
		"a:\n  [b,\n  c]\nd:\n  plain\n  text\n? e\n: f\n",
		"# a\n- \"b\n  c\"\n- >\n  d: e\n",
	} {
		f.Add(doc, uint8(1))
		f.Add(doc, uint8(20))
	}
	f.Fuzz(func(t *testing.T, doc string, size uint8) {
		text := []byte(doc)
		got, err := inPieces(text, int(size))
		want, wholeErr := yaml.ToJSON([]byte(doc))
		if string(text) != doc || wholeErr == nil && json.Valid(want) && (err != nil || !sameJSON(got, want)) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}

func TestOnlyWhatCannotBeDividedIsLimited(t *testing.T) {
	items := strings.Repeat("- a\n", limit.YAMLEntries+1)
	for doc, want := range map[string]error{
		"list:\n" + items: nil,
		"text: |\n" + strings.ReplaceAll(items, "-", "  -"):      nil,
		"list: [" + strings.ReplaceAll(items, "\n", ",") + "]\n": errIndivisible,
		"a: &x b\nlist:\n" + items + "c: *x\n":                   errIndivisible,
	} {
		if _, err := toJSON([]byte(doc)); !errors.Is(err, want) {
			t.Errorf("%.20q: got %v, want %v", doc, err, want)
		}
	}
	_, err := toJSON([]byte("list:\n" + items + "- a: b: c\n"))
	if err == nil || !strings.Contains(yamlError(err).Error(), "its line 150003:") {
		t.Errorf("a mistake in the last line gives %v", err)
	}
}
