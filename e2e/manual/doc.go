// Package manual runs every command that the README, CONTRIBUTING.md and the
// pages under docs show, against one lab with the chart installed.
package manual
