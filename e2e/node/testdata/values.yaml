# The chart's defaults, but for the image and for times that suit a test.
image:
  repository: registry.example/churnctl
  tag: lab
agent:
  extraArgs: [--metrics-interval=2s, --burst-duration=10s, --burst-cooldown=20s, --discovery-interval=2s]
server:
  extraArgs: [--analysis-period=5s, --analysis-window=2m]
