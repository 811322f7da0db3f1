package kube

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ObjectFlag is a flag that names an object as NAMESPACE/NAME.
type ObjectFlag struct{ Namespace, Name string }

// Given reports whether the flag names an object.
func (f ObjectFlag) Given() bool { return f.Name != "" }

func (f ObjectFlag) String() string {
	if !f.Given() {
		return ""
	}
	return f.Namespace + "/" + f.Name
}

// Type implements pflag.Value.
func (ObjectFlag) Type() string { return "string" }

// Set implements pflag.Value. The empty string names nothing.
func (f *ObjectFlag) Set(s string) error {
	namespace, name, _ := strings.Cut(s, "/")
	valid := len(validation.IsDNS1123Label(namespace)) == 0 && len(validation.IsDNS1123Subdomain(name)) == 0
	if s != "" && !valid {
		return errors.New("it must be NAMESPACE/NAME")
	}
	f.Namespace, f.Name = namespace, name
	return nil
}
