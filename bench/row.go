package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// row is one benchmark. Each lives in a file of its own, and registers itself there.
type row struct {
	name string
	// order is its place in the table.
	order int
	run   func(context.Context, *env) ([]result, error)
}

// result is one line of the table.
type result struct {
	measure, target string
	// got is the figure, and beside what it is compared with, or how it was taken.
	got, beside string
	met         bool
}

var rows []row

func register(r row) {
	rows = append(rows, r)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.name, b.name)) })
}

func rowNames() (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

// named reports whether name is the row's, or its first words, or the last word that tells its inputs.
func (r row) named(name string) bool {
	isSource := name == madeInputs || name == recordedInputs
	return strings.HasPrefix(r.name+"-", name+"-") || isSource && strings.HasSuffix(r.name, "-"+name)
}

func pick(names, skip []string) ([]row, error) {
	for _, name := range slices.Concat(names, skip) {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.named(name) }) {
			return nil, fmt.Errorf("no row is named %q; flags come first, and the rows are %s", name, strings.Join(rowNames(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, r.named) || slices.ContainsFunc(skip, r.named)
	}), nil
}
