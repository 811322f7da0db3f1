{{- $values := .Values.monitoring -}}
{{- $server := list $ "server" -}}
{{- $name := include "churnctl.name" $ -}}
{{- if include "churnctl.monitored" $ -}}
{{- if not (.Values.remote).address -}}
{{- if not $values.tokenSecret -}}
{{ include "churnctl.tokenAccount" (list $ "prometheus" "{apiGroups: [churnctl.io], resources: [metrics], verbs: [get]}") }}
---
# Kubernetes puts the account's token here. A ServiceMonitor that names a token file
# instead is skipped wherever Prometheus is shared, as on OpenShift.
apiVersion: v1
kind: Secret
metadata:
  {{- include "churnctl.metadata" (list $ "prometheus") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-prometheus
type: kubernetes.io/service-account-token
---
{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "churnctl.selector" $server | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      # An incident's namespace is its operator's, not the server's.
      honorLabels: true
      # Where Prometheus overrides that, this lets the rules tell the two apart.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_namespace], targetLabel: server_namespace}
      tlsConfig:
        serverName: {{ include "churnctl.serverHost" $ }}
        ca:
          configMap: {name: {{ $name }}-server-ca, key: ca.crt}
      authorization:
        credentials: {name: {{ $values.tokenSecret | default (printf "%s-prometheus" $name) | quote }}, key: token}
{{- end }}
{{- range $component := ternary (list "agent") (list "agent" "watcher") $.Values.watcher.onDaemonSet }}
{{- $agents := list $ $component }}
---
# It only lists the pods, for a Prometheus that selects no PodMonitors.
apiVersion: v1
kind: Service
metadata:
  {{- include "churnctl.metadata" $agents | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "churnctl.selector" $agents | nindent 4 }}
  ports:
    - {name: http, port: 7444, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "churnctl.metadata" $agents | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "churnctl.selector" $agents | nindent 6 }}
  endpoints:
    - port: http
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- if (.Values.remote).address }}
  {{- /* The other rules need the server's metrics. */}}
  groups:
    - name: churnctl
      rules:
        {{- range (.Files.Get "files/rules.yaml" | fromYaml).groups }}
        {{- range .rules }}
        {{- if contains "churn_agent_" .expr }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
        {{- end }}
  {{- else }}
  {{- .Files.Get "files/rules.yaml" | nindent 2 }}
  {{- end }}
{{- end }}
