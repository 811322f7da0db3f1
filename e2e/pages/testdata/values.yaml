# The chart's defaults, but for a reader and for times that suit a test.
image:
  repository: registry.example/churnctl
clusterName: lab
access:
  readers:
    - {kind: ServiceAccount, namespace: default, name: reader}
agent:
  extraArgs: [--metrics-interval=1s, --profile-interval=4s, --profile-duration=2s, --burst-duration=3s, --discovery-interval=1s, --context-interval=3s]
watcher:
  extraArgs: [--discovery-interval=1s]
