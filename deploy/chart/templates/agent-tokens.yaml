{{- if .Values.agent.metricsToken -}}
{{- $agent := list $ "agent" -}}
{{- $name := include "churnctl.name" $ -}}
# The agents never show their own token. Operators' guarded metrics are shown
# that of one account, and the kubelet that of another.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "churnctl.metadata" $agent | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ $name }}-metrics, {{ $name }}-kubelet]
    verbs: [create]
---
{{ include "churnctl.binding" (list $ "Role" "agent" (include "churnctl.account" $agent)) }}
---
{{ include "churnctl.tokenAccount" (list $ "metrics" "{nonResourceURLs: [/metrics], verbs: [get]}") }}
---
{{ include "churnctl.tokenAccount" (list $ "kubelet" `{apiGroups: [""], resources: [nodes/metrics], verbs: [get]}`) }}
{{- end }}
