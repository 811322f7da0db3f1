{{- if not (.Values.remote).address }}
{{- $access := .Values.access -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" (list $ "reader") | nindent 2 }}
rules:
  - {apiGroups: [churnctl.io], resources: [records], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" (list $ "admin") | nindent 2 }}
rules:
  - {apiGroups: [churnctl.io], resources: [records, backups], verbs: [get]}
  - {apiGroups: [churnctl.io], resources: [silences], verbs: [create]}
{{- range $role, $subjects := dict "reader" $access.readers "admin" $access.admins }}
{{- if $subjects }}
---
{{ include "churnctl.binding" (list $ "ClusterRole" $role (toYaml $subjects)) }}
---
# The role above holds in this cluster, so that it can be bound to tenants. This one adds all others.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" (list $ (printf "fleet-%s" $role)) | nindent 2 }}
rules:
  - {apiGroups: [churnctl.io], resources: [clusters/records], verbs: [get]}
  {{- if eq $role "admin" }}
  - {apiGroups: [churnctl.io], resources: [clusters/silences], verbs: [create]}
  {{- end }}
---
{{ include "churnctl.binding" (list $ "ClusterRole" (printf "fleet-%s" $role) (toYaml $subjects)) }}
{{- end }}
{{- end }}
{{- with concat $access.readers $access.admins $access.tenants }}
---
# churnctl proves who its user is by a signing request that is never signed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" (list $ "connect") | nindent 2 }}
rules:
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create]}
---
{{ include "churnctl.binding" (list $ "ClusterRole" "connect" (toYaml .)) }}
---
# It finds the server here, and reaches it by port-forward.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "churnctl.metadata" (list $ "connect") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services, pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "churnctl.name" $ }}-server-ca]
    verbs: [get]
---
{{ include "churnctl.binding" (list $ "Role" "connect" (toYaml .)) }}
{{- end }}
{{- end }}
