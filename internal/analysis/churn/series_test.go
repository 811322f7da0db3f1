package churn

import "testing"

func TestGeneral(t *testing.T) {
	for path, want := range map[string]string{
		`status.conditions[type=Ready].reason`:   `status.conditions[*].reason`,
		`spec.args[2]`:                           `spec.args[*]`,
		`metadata.labels["example.com/a[1]"]`:    `metadata.labels["example.com/a[1]"]`,
		`spec.env[name="a]\"b"].value`:           `spec.env[*].value`,
		`spec.a[name=x].b["c.d"][0].e[key=f].gh`: `spec.a[*].b["c.d"][*].e[*].gh`,
	} {
		if got := General(path); got != want {
			t.Errorf("General(%s) = %s, want %s", path, got, want)
		}
	}
}

func FuzzGeneral(f *testing.F) {
	f.Add(`spec.env[name="a]\"b"].value["x"]`)
	f.Fuzz(func(t *testing.T, path string) {
		if general := General(path); len(general) > 2*len(path) {
			t.Errorf("General(%q) = %q", path, general)
		}
	})
}
