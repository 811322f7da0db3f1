{{- $agent := list $ "agent" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "churnctl.metadata" $agent | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" $agent | nindent 2 }}
rules:
  - {apiGroups: [churnctl.io], resources: [records], verbs: [create]}
  # Which pods are operators.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes, services], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list]}
  # Their workloads, their use of CPU, and where their limits come from.
  - {apiGroups: [apps], resources: [replicasets, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [limitranges], verbs: [list]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list]}
  - {apiGroups: [operators.coreos.com], resources: [subscriptions], verbs: [list]}
  - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get]}
  {{- if .Values.agent.namespaceSelector }}
  - {apiGroups: [""], resources: [namespaces], verbs: [list]}
  {{- end }}
  {{- if .Values.agent.logs }}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  {{- end }}
  {{- if .Values.agent.metricsToken }}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
  {{- if .Values.agent.portForward }}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  {{- end }}
---
{{ include "churnctl.binding" (list $ "ClusterRole" "agent" (include "churnctl.account" $agent)) }}
