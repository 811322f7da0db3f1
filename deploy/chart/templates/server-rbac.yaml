{{- if not (.Values.remote).address }}
{{- $server := list $ "server" -}}
{{- $name := printf "%s-server" (include "churnctl.name" $) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
  {{- with .Values.server.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
# Across the cluster, the server only asks who its callers are, and what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" $server | nindent 2 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get]}
---
{{ include "churnctl.binding" (list $ "ClusterRole" "server" (include "churnctl.account" $server)) }}
---
# It keeps its certificate, and publishes the authority.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
rules:
  {{- with .Values.server.tls.existingSecret }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [get]}
  {{- else }}
  {{- include "churnctl.keyRules" (list $ "server-key" "server-tls") | nindent 2 }}
  {{- end }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-ca], verbs: [get, patch]}
  {{- if include "churnctl.monitored" $ }}
  - {apiGroups: [monitoring.coreos.com], resources: [prometheusrules], resourceNames: [{{ $name }}], verbs: [patch]}
  {{- end }}
---
{{ include "churnctl.binding" (list $ "Role" "server" (include "churnctl.account" $server)) }}
{{- end }}
