groups:
  - name: churnctl
    rules:
      # The impact threshold: a tenth of a core, or a write to etcd every second.
      # Every replica reports the same incidents and agents, hence "max without".
      - alert: OperatorChurn
        expr: >-
          max without (instance, pod) (
            (churn_incident_open
              and (churn_incident_cores >= 0.1 or churn_incident_changes_per_second >= 1)
              and churn_incident_confidence >= 2)
            unless churn_incident_silenced == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          # A shared Prometheus, such as OpenShift's, sets namespace to the server's
          # and moves the incident's to exported_namespace.
          summary: >-
            {{ $labels.cause }} in
            {{ if $labels.exported_namespace }}{{ $labels.exported_namespace }}
            {{- else if or $labels.workload (ne $labels.namespace $labels.server_namespace) }}
            {{- or $labels.namespace "the cluster" }}
            {{- else }}the cluster{{ end }}
            {{- with $labels.workload }}, {{ . }}{{ end }}
            {{- with $labels.cluster }} ({{ . }}){{ end }}
          description: >-
            churn-server has found work that leads nowhere. Its page
            /incidents/{{ $labels.fingerprint }} names the object, the field and the line.
            To accept it for a while: churnctl silence {{ $labels.fingerprint }} --for 24h
      # Every other rule needs the server's metrics.
      - alert: ChurnServerAbsent
        expr: absent(churn_agents_watching)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus gets no metrics from churn-server
          description: No other alert of churnctl can fire. Check that the server runs, and what Prometheus says of its target.
      - alert: ChurnAnalysisStalled
        expr: time() - churn_analysis_last_success_timestamp_seconds > 300 + 3 * churn_analysis_period_seconds
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: churn-server is not analysing
          description: New incidents go unnoticed. The server's log says why.
      - alert: ChurnIngestFailing
        expr: increase(churn_ingest_failures_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: churn-server cannot store data
          description: Agents drop data once their spools are full. Check the server's log, and its volume or its bucket and database.
      - alert: ChurnNoWatcher
        expr: max without (instance, pod) (churn_agents_watching) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No churn-agent watches the API
          description: Without object changes a loop cannot be told from load. Check the agents that have the watch role.
      - alert: ChurnClusterUnwatched
        expr: max without (instance, pod) (churn_cluster_watched) == 0 and on () churn_agents_watching > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "No churn-agent watches the API of {{ or $labels.cluster \"the unnamed cluster\" }}"
          description: Its loops go unnoticed. Check that its agents run, and what their logs say of the server.
      - alert: ChurnAPIGroupsUnwatched
        expr: max without (instance, pod) (churn_api_groups_unwatched) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "churn-agent does not watch {{ $value }} of the API groups"
          description: A loop on their objects can be missed. churnctl targets names the groups and says how to add them.
      - alert: ChurnNodesWithoutAgent
        expr: max without (instance, pod) (churn_nodes_without_agent) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "No churn-agent runs on {{ $value }} of the nodes"
          description: Operators there are not profiled. churnctl targets names the nodes; check the DaemonSet's tolerations.
      # These come from the agents' own metrics, since an agent in trouble may not reach the server.
      - alert: ChurnAgentNotDelivering
        expr: churn_agent_spool_records > 0 and increase(churn_agent_records_sent_total[5m]) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "churn-agent {{ or $labels.pod $labels.instance }} delivers nothing to the server"
          description: It drops records once its spool is full. Its log says why the server takes none.
      - alert: ChurnAgentDroppingRecords
        expr: increase(churn_agent_records_dropped_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "churn-agent {{ or $labels.pod $labels.instance }} drops records ({{ $labels.reason }})"
          description: Reports on this time have gaps, and may be inconclusive. The agent's log says what to do.
