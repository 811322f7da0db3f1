{{- $values := .Values.monitoring -}}
{{- $enabled := toString $values.enabled -}}
{{- $server := list $ "server" -}}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor")) -}}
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
      tlsConfig:
        serverName: {{ include "churnctl.serverHost" $ }}
        ca:
          configMap: {name: {{ include "churnctl.name" $ }}-server-ca, key: ca.crt}
      {{- if $values.tokenSecret }}
      authorization:
        credentials: {name: {{ quote $values.tokenSecret }}, key: token}
      {{- else }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
