// Package node tests the image, the chart and the commands on the lab's real
// node. Its tests need root, so they have the build tag "node": run `.ci/run node`.
package node
