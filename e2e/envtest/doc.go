// Package envtest runs the example of docs/ci.md: a test suite that checks its own operator for churn.
package envtest
