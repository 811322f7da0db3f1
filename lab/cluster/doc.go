// Package cluster runs a Kubernetes control plane on loopback, with local
// processes as its pods.
//
// etcd, kube-apiserver and kube-controller-manager are the real programs. The
// kubelet is a stand-in that serves port-forward, logs and cAdvisor's CPU
// counters, and enforces CPU limits. Node, pod and Service addresses are all in
// 127.0.0.0/8. Every child process dies with the process that started it.
//
// With [Options.Real] there is no stand-in, and pods are left to the real kubelet of lab/node.
//
// The package works on Linux only.
package cluster
