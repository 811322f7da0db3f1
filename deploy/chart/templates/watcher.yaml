{{- $watcher := list $ "watcher" -}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-hash" (include "churnctl.name" $)) -}}
# With one key, hashed values still compare after another agent takes over.
apiVersion: v1
kind: Secret
metadata:
  {{- include "churnctl.metadata" (list $ "hash") | nindent 2 }}
data:
  key: {{ dig "data" "key" (randAlphaNum 48 | b64enc) $kept | quote }}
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
