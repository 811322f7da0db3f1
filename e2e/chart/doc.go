// Package chart tests the Helm chart on a real API server, and runs its pods.
package chart
