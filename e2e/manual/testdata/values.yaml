# Times that suit a test. After its one burst, the agent leaves the profiler to the live captures.
agent:
  extraArgs: [--metrics-interval=1s, --profile-interval=1h, --profile-duration=1s, --burst-duration=3s]
server:
  extraArgs: [--analysis-period=4s, --analysis-window=1m]
