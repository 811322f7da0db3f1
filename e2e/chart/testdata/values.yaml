# The chart's defaults, but for a reader, a tenant and for times that suit a test.
image:
  repository: registry.example/churnctl
clusterName: lab
access:
  readers:
    - {kind: ServiceAccount, namespace: default, name: reader}
  tenants:
    - {kind: ServiceAccount, namespace: default, name: tenant}
agent:
  extraArgs: [--metrics-interval=1s, --profile-interval=5s, --profile-duration=1s, --burst-duration=3s, --discovery-interval=1s, --context-interval=3s]
watcher:
  extraArgs: [--lease-duration=5s, --discovery-interval=1s]
server:
  extraArgs: [--analysis-period=1s, --analysis-window=12s]
