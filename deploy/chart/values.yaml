image:
  # Required. `go run ./deploy/release --push REPOSITORY` fills it in, in the chart that it packages.
  repository: ""
  # The default is the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The name put on every record.
clusterName: ""

# Installs only the agents, which send to a server in another cluster. It needs clusterName.
remote:
  # That server, as HOST:PORT.
  address: ""
  # A Secret with this cluster's "token", and with "ca.crt", which vouches for the server.
  secret: ""
  # The name in the server's certificate, if not HOST.
  serverName: ""

# RBAC subjects, such as {kind: Group, name: sre}.
access:
  # May read every namespace's history.
  readers: []
  # May also silence incidents and take backups.
  admins: []
  # May reach the server, and then read the namespaces in which you bind the
  # ClusterRole RELEASE-reader to them.
  tenants: []

# The DaemonSet. Each agent scrapes the operators on its own node.
agent:
  # Each of these narrows the targets. Selectors are label selectors as kubectl spells them.
  namespaces: []
  excludeNamespaces: []
  namespaceSelector: ""
  selector: ""
  excludeSelector: ""
  # Reading logs takes pods/log in every namespace.
  logs: true
  traces: true
  # Reads operators' guarded metrics and the kubelet's throttling counters, each
  # with the token of an account that has only the one RBAC rule for it.
  metricsToken: true
  # Reaches pprof that is bound to localhost. It takes pods/portforward, which
  # opens every port of every pod to the agents.
  portForward: false
  # Samples operators that serve no pprof, through the kernel. The agents then run
  # as root in the node's PID namespace with PERFMON, SYS_PTRACE and IPC_LOCK,
  # which lets them READ AND CHANGE THE MEMORY OF EVERY PROCESS on their node.
  sampler: false
  # A Secret with tls.crt and tls.key, for endpoints that ask for a client certificate.
  clientCertificateSecret: ""
  spoolSize: 256Mi
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 256Mi}
  nodeSelector:
    kubernetes.io/os: linux
  # Operators often run on tainted nodes, such as control-plane and infrastructure ones.
  tolerations:
    - {operator: Exists}
  # By default the agents avoid only virtual nodes, which run no DaemonSet.
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}

# The agents that watch the API. One holds a Lease and works; the others stand by.
watcher:
  # Gives the role to the DaemonSet instead of a Deployment. Every node's token
  # can then read all that the watcher can.
  onDaemonSet: false
  replicas: 2
  rbac:
    # By default the watcher may read the core resources except Secrets, and the
    # API groups that the cluster serves at install or upgrade. Any other group
    # raises an alert, and churnctl names it.
    #
    # The wildcard covers groups added later, and READS EVERY SECRET. Their
    # values leave the watcher only as keyed hashes, but its token can read them.
    wildcard: false
    # For `helm template`, which cannot see the cluster, and for groups still to come.
    extraGroups: []
    # Groups to leave out without an alert, such as those whose objects are credentials.
    excludeGroups: [oauth.openshift.io]
  spoolSize: 256Mi
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 256Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}

server:
  # With a bucket and a database, replicas take the place of the one server and its volume. It needs clusterName.
  fleet:
    # s3://NAME/PREFIX and postgres://USER@HOST/NAME, without a password.
    bucket: ""
    database: ""
    # A Secret of environment variables, such as PGPASSWORD, AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL.
    secret: ""
    # A Secret of certificate authorities, whose keys become files in /run/churnctl/store-ca.
    caSecret: ""
    replicas: 3
  # A Secret whose key "tokens" is a tokens file, as for the agents of other clusters.
  tokensSecret: ""
  # A load balancer in front of it must pass TLS through.
  service:
    type: ClusterIP
    annotations: {}
  # For a cloud's workload identity.
  serviceAccountAnnotations: {}
  retention: 7d
  # Keep it under half of the volume: lowering it later passes through a copy.
  retentionSize: 8Gi
  persistence:
    # Without it, the history ends with the pod.
    enabled: true
    size: 20Gi
    storageClass: ""
    existingClaim: ""
  tls:
    # A Secret with tls.crt and tls.key for RELEASE-server.NAMESPACE.svc. By
    # default the server generates one in the cluster, and renews it.
    existingSecret: ""
    # That certificate's authority in PEM, if not the Secret's ca.crt.
    ca: ""
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}

# ServiceMonitors for the server and the agents, and a PrometheusRule.
monitoring:
  # true, false, or auto: where the Prometheus operator's CRDs are installed.
  enabled: auto
  # The labels that your Prometheus selects by.
  labels: {}
  # A Secret whose key "token" may get /metrics. By default the chart makes an
  # account that can read the server's metrics and nothing else.
  tokenSecret: ""
