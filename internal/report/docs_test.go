package report

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var fieldRow = regexp.MustCompile("(?m)^\\| `(\\w+)`( ○)? \\|")

func TestThePageListsEveryField(t *testing.T) {
	page, err := os.ReadFile("../../docs/report.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		for typ.Kind() == reflect.Slice || typ.Kind() == reflect.Pointer {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || typ == reflect.TypeFor[time.Time]() {
			return
		}
		var want, got []string
		for i := range typ.NumField() {
			field := typ.Field(i)
			check(field.Type)
			if name, _, optional := strings.Cut(field.Tag.Get("json"), ",omit"); optional {
				want = append(want, name+" ○")
			} else if !field.Anonymous {
				want = append(want, name)
			}
		}
		_, section, _ := strings.Cut(string(page), "\n## "+typ.Name()+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		for _, row := range fieldRow.FindAllStringSubmatch(section, -1) {
			got = append(got, row[1]+row[2])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: the page lists %q, want %q", typ.Name(), got, want)
		}
	}
	check(reflect.TypeFor[Report]())
	check(reflect.TypeFor[Cause]())
}
