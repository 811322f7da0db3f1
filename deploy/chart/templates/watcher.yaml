{{- $watcher := list $ "watcher" -}}
# With one key, hashed values still compare after another agent takes over.
{{ include "churnctl.keySecret" (list $ "hash-key" "hash") }}
{{- if not .Values.watcher.onDaemonSet }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "churnctl.metadata" $watcher | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "churnctl.metadata" $watcher | nindent 2 }}
spec:
  replicas: {{ .Values.watcher.replicas }}
  selector:
    matchLabels:
      {{- include "churnctl.selector" $watcher | nindent 6 }}
  template:
    {{- include "churnctl.agentPod" $watcher | nindent 4 }}
{{- end }}
