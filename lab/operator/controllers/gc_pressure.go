package controllers

import (
	"context"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
)

const inventorySize = 200_000

// inventory holds a large cache and reports on it five times a second. Its
// fault is that each report copies a part of the cache. That garbage is cheap
// until the cache outgrows GOMEMLIMIT, when every copy starts a collection.
type inventory struct {
	faulty  bool
	entries []*inventoryEntry
}

type inventoryEntry struct {
	name   string
	labels []string
	parent *inventoryEntry
}

func setupInventory(mgr ctrl.Manager, faulty bool) error {
	v := &inventory{faulty: faulty}
	var parent *inventoryEntry
	for i := range inventorySize {
		parent = &inventoryEntry{"image-" + strconv.Itoa(i), []string{strconv.Itoa(i), strconv.Itoa(i * 7)}, parent}
		v.entries = append(v.entries, parent)
	}
	return mgr.Add(v)
}

func (v *inventory) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, v.report, 200*time.Millisecond)
	return nil
}

func (v *inventory) report(context.Context) {
	recent := v.entries[len(v.entries)-20_000:]
	if v.faulty {
		recent = snapshot(recent)
	}
	ctrl.Log.V(1).Info("Inventory", "recent", len(recent), "newest", recent[len(recent)-1].name)
}

func snapshot(entries []*inventoryEntry) []*inventoryEntry {
	copied := make([]*inventoryEntry, len(entries))
	for i, e := range entries {
		copied[i] = &inventoryEntry{e.name, slices.Clone(e.labels), e.parent} // guilty: gc-pressure
	}
	return copied
}
