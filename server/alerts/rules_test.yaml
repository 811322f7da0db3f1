rule_files: [rules.yaml]
tests:
  - name: only a sure, unsilenced incident with impact alerts
    interval: 1m
    input_series:
      - {series: 'churn_incident_open{fingerprint="costly",cause="busy-loop",namespace="shop",workload="Deployment/shop"}', values: 1x10 stale}
      - {series: 'churn_incident_cores{fingerprint="costly",cause="busy-loop",namespace="shop",workload="Deployment/shop"}', values: 0.5x10 stale}
      - {series: 'churn_incident_confidence{fingerprint="costly",cause="busy-loop",namespace="shop",workload="Deployment/shop"}', values: 3x10 stale}
      - {series: 'churn_incident_silenced{fingerprint="costly",cause="busy-loop",namespace="shop",workload="Deployment/shop"}', values: 0x10 stale}

      - {series: 'churn_incident_open{fingerprint="cheap"}', values: 1x30}
      - {series: 'churn_incident_cores{fingerprint="cheap"}', values: 0.01x30}
      - {series: 'churn_incident_changes_per_second{fingerprint="cheap"}', values: 0.2x30}
      - {series: 'churn_incident_confidence{fingerprint="cheap"}', values: 3x30}

      - {series: 'churn_incident_open{fingerprint="unsure"}', values: 1x30}
      - {series: 'churn_incident_cores{fingerprint="unsure"}', values: 1x30}
      - {series: 'churn_incident_confidence{fingerprint="unsure"}', values: 1x30}

      - {series: 'churn_incident_open{fingerprint="muted",cause="field-fight"}', values: 1x30}
      - {series: 'churn_incident_changes_per_second{fingerprint="muted",cause="field-fight"}', values: 5x30}
      - {series: 'churn_incident_confidence{fingerprint="muted",cause="field-fight"}', values: 2x30}
      - {series: 'churn_incident_silenced{fingerprint="muted",cause="field-fight"}', values: 1x14 0x15}
    alert_rule_test:
      - {eval_time: 3m, alertname: OperatorChurn}
      - eval_time: 8m
        alertname: OperatorChurn
        exp_alerts:
          - exp_labels: {severity: warning, fingerprint: costly, cause: busy-loop, namespace: shop, workload: Deployment/shop}
            exp_annotations:
              summary: busy-loop in shop, Deployment/shop
              description: >-
                churn-server has found work that leads nowhere. Its page /incidents/costly names the object, the field and the line.
                To accept it for a while: churnctl silence costly --for 24h
      - {eval_time: 13m, alertname: OperatorChurn}
      - eval_time: 25m
        alertname: OperatorChurn
        exp_alerts:
          - exp_labels: {severity: warning, fingerprint: muted, cause: field-fight}
            exp_annotations:
              summary: field-fight in the cluster
              description: >-
                churn-server has found work that leads nowhere. Its page /incidents/muted names the object, the field and the line.
                To accept it for a while: churnctl silence muted --for 24h

  - name: a Prometheus that enforces the namespace label
    interval: 1m
    input_series:
      - {series: 'churn_incident_open{fingerprint="a",cause="busy-loop",namespace="ops",server_namespace="ops",exported_namespace="shop"}', values: 1x10}
      - {series: 'churn_incident_cores{fingerprint="a",cause="busy-loop",namespace="ops",server_namespace="ops",exported_namespace="shop"}', values: 1x10}
      - {series: 'churn_incident_confidence{fingerprint="a",cause="busy-loop",namespace="ops",server_namespace="ops",exported_namespace="shop"}', values: 3x10}
      - {series: 'churn_incident_open{fingerprint="b",cause="field-fight",namespace="ops",server_namespace="ops"}', values: 1x10}
      - {series: 'churn_incident_cores{fingerprint="b",cause="field-fight",namespace="ops",server_namespace="ops"}', values: 1x10}
      - {series: 'churn_incident_confidence{fingerprint="b",cause="field-fight",namespace="ops",server_namespace="ops"}', values: 3x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: OperatorChurn
        exp_alerts:
          - exp_labels: {severity: warning, fingerprint: a, cause: busy-loop, namespace: ops, server_namespace: ops, exported_namespace: shop}
            exp_annotations:
              summary: busy-loop in shop
              description: >-
                churn-server has found work that leads nowhere. Its page /incidents/a names the object, the field and the line.
                To accept it for a while: churnctl silence a --for 24h
          - exp_labels: {severity: warning, fingerprint: b, cause: field-fight, namespace: ops, server_namespace: ops}
            exp_annotations:
              summary: field-fight in the cluster
              description: >-
                churn-server has found work that leads nowhere. Its page /incidents/b names the object, the field and the line.
                To accept it for a while: churnctl silence b --for 24h

  - name: the server's own faults begin after an hour
    interval: 1m
    input_series:
      - {series: churn_analysis_last_success_timestamp_seconds, values: 0+60x60 3600x60}
      - {series: churn_analysis_period_seconds, values: 60x120}
      - {series: churn_ingest_failures_total, values: 0x60 0+3x60}
      - {series: churn_agents_watching, values: 1x60 0x60}
      - {series: churn_api_groups_unwatched, values: 0x60 3x60}
      - {series: churn_nodes_without_agent, values: 0x60 2x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 59m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 100m
        exp_samples:
          - {labels: '{alertname="ChurnAnalysisStalled"}', value: 1}
          - {labels: '{alertname="ChurnIngestFailing"}', value: 1}
          - {labels: '{alertname="ChurnAPIGroupsUnwatched"}', value: 1}
          - {labels: '{alertname="ChurnNoWatcher"}', value: 1}
          - {labels: '{alertname="ChurnNodesWithoutAgent"}', value: 1}

  - name: the server goes away
    interval: 1m
    input_series:
      - {series: churn_agents_watching, values: 1x30 stale}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{alertname="ChurnServerAbsent"}', value: 1}]

  - name: an agent is cut off after half an hour, and its spool is full after an hour
    interval: 1m
    input_series:
      - {series: 'churn_agent_spool_records{pod="cut-off"}', values: 3x30 3+100x60}
      - {series: 'churn_agent_records_sent_total{pod="cut-off"}', values: 0+100x30 3000x60}
      - {series: 'churn_agent_records_dropped_total{pod="cut-off", reason="full"}', values: 0x60 0+100x30}
      - {series: 'churn_agent_spool_records{pod="idle"}', values: 0x90}
      - {series: 'churn_agent_records_sent_total{pod="idle"}', values: 7x90}
      - {series: churn_agents_watching, values: 1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m}
      - expr: count by (alertname, pod) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples: [{labels: '{alertname="ChurnAgentNotDelivering", pod="cut-off"}', value: 1}]
      - expr: count by (pod, reason) (ALERTS{alertname="ChurnAgentDroppingRecords", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{pod="cut-off", reason="full"}', value: 1}]

  - name: two replicas raise each alert once
    interval: 1m
    input_series:
      - {series: 'churn_incident_open{fingerprint="a",cluster="east",pod="one"}', values: 1x30}
      - {series: 'churn_incident_cores{fingerprint="a",cluster="east",pod="one"}', values: 1x30}
      - {series: 'churn_incident_confidence{fingerprint="a",cluster="east",pod="one"}', values: 3x30}
      - {series: 'churn_incident_open{fingerprint="a",cluster="east",pod="two"}', values: 1x30}
      - {series: 'churn_incident_cores{fingerprint="a",cluster="east",pod="two"}', values: 1x30}
      - {series: 'churn_incident_confidence{fingerprint="a",cluster="east",pod="two"}', values: 3x30}
      - {series: 'churn_cluster_watched{cluster="east",pod="one"}', values: 1x30}
      - {series: 'churn_cluster_watched{cluster="west",pod="one"}', values: 0x30}
      - {series: 'churn_cluster_watched{cluster="west",pod="two"}', values: 0x30}
      - {series: 'churn_agents_watching{pod="one"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OperatorChurn", cluster="east"}', value: 1}
          - {labels: '{alertname="ChurnClusterUnwatched", cluster="west"}', value: 1}
