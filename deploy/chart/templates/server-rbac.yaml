{{- $server := list $ "server" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
---
# The server only asks who its callers are, and what they may do.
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
