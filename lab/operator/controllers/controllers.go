// Package controllers holds the lab operator's controllers, a file for each
// cause. With its fault off, a controller does the same job properly.
//
// A comment of the form "guilty: NAME" marks a line that an analysis must
// name. The tests read the line numbers from the source.
package controllers

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/churnctl/churnctl/lab/operator/api"
)

var setups = map[string]func(mgr ctrl.Manager, faulty bool) error{
	"admission":   setupAdmission,
	"artifact":    setupArtifact,
	"components":  setupComponents,
	"credentials": setupCredentials,
	"dashboard":   setupDashboard,
	"database":    setupDatabase,
	"deployment":  setupDeployment,
	"census":      setupCensus,
	"fleet":       setupFleet,
	"health":      setupHealth,
	"image":       setupImage,
	"index":       setupIndex,
	"inventory":   setupInventory,
	"migration":   setupMigration,
	"peers":       setupPeers,
	"policy":      setupPolicy,
	"poll":        setupPoll,
	"probe":       setupProbe,
	"reload":      setupReload,
	"reshard":     setupReshard,
	"rollout":     setupRollout,
	"scan":        setupScan,
	"settings":    setupSettings,
	"shards":      setupShards,
	"stack":       setupStack,
}

// Names lists the controllers.
func Names() []string { return slices.Sorted(maps.Keys(setups)) }

// Add adds a controller to the manager.
func Add(mgr ctrl.Manager, name string, faulty bool) error {
	setup, ok := setups[name]
	if !ok {
		return fmt.Errorf("no controller %q; there are %v", name, Names())
	}
	return setup(mgr, faulty)
}

// specChanges drops the events of status and metadata writes.
var specChanges = builder.WithPredicates(predicate.GenerationChangedPredicate{})

// childOf returns the metadata of an object that app owns.
func childOf(app *api.App, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:       app.Namespace,
		Name:            name,
		Labels:          map[string]string{"app": app.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(app, api.GroupVersion.WithKind("App"))},
	}
}
