// Package api holds the lab operator's custom resources.
package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// App is an application. Most of the lab's controllers reconcile it.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              AppSpec   `json:"spec,omitzero"`
	Status            AppStatus `json:"status,omitzero"`
}

// AppSpec is what the user asks for.
type AppSpec struct {
	// Paused makes the controllers leave the App alone.
	Paused   bool   `json:"paused,omitempty"`
	Image    string `json:"image,omitempty"`
	Replicas int32  `json:"replicas,omitempty"`
	// Components maps each part of the application to its version.
	Components  map[string]string `json:"components,omitempty"`
	PollSeconds int               `json:"pollSeconds,omitempty"`
}

// AppStatus is what the controllers have seen.
type AppStatus struct {
	ObservedGeneration int64             `json:"observedGeneration,omitempty"`
	Components         []Component       `json:"components,omitempty"`
	LastChecked        *metav1.MicroTime `json:"lastChecked,omitempty"`
	ReadyReplicas      int32             `json:"readyReplicas,omitempty"`
	Violations         int               `json:"violations,omitempty"`
	MovedSlots         int               `json:"movedSlots,omitempty"`
	TotalSlots         int               `json:"totalSlots,omitempty"`
	TookMillis         int               `json:"tookMillis,omitempty"`
}

// Component is an installed part of an App.
type Component struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Artifact is a build whose checksum is wanted.
type Artifact struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              struct {
		Revision  string `json:"revision"`
		Kilobytes int    `json:"kilobytes"`
	} `json:"spec"`
	Status struct {
		Revision string `json:"revision,omitempty"`
		Checksum string `json:"checksum,omitempty"`
	} `json:"status,omitzero"`
}

// Database is a sharded database that is upgraded one host at a time.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              struct {
		Version string `json:"version"`
		Hosts   int    `json:"hosts"`
	} `json:"spec"`
	Status struct {
		HostsUpgraded int    `json:"hostsUpgraded,omitempty"`
		Plan          string `json:"plan,omitempty"`
		// LastBackup is written by the backup agent.
		LastBackup string `json:"lastBackup,omitempty"`
	} `json:"status,omitzero"`
}

// Fleet is cluster-scoped, and counts the Apps.
type Fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Status            struct {
		Apps    int    `json:"apps,omitempty"`
		Message string `json:"message,omitempty"`
	} `json:"status,omitzero"`
}
