{{- $watcher := list $ "watcher" -}}
{{- $rbac := .Values.watcher.rbac -}}
{{- $account := include "churnctl.account" (list $ (ternary "agent" "watcher" .Values.watcher.onDaemonSet)) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" $watcher | nindent 2 }}
rules:
  - {apiGroups: [churnctl.io], resources: [records], verbs: [create]}
  # No rule has "get": with a wildcard it would open subresources such as proxies and consoles.
  {{- if $rbac.wildcard }}
  # This reads every Secret.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}
  {{- else }}
  # RBAC cannot deny, so this is the core group without Secrets.
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list, watch]
  {{- $groups := dict }}
  {{- /* Without a cluster, Helm assumes all of Kubernetes' own groups but this one. */}}
  {{- range concat (toStrings .Capabilities.APIVersions) (list "apiregistration.k8s.io") $rbac.extraGroups }}
  {{- $group := splitList "/" . | first }}
  {{- if not (or (eq $group "v1") (has $group $rbac.excludeGroups)) }}
  {{- $_ := set $groups $group true }}
  {{- end }}
  {{- end }}
  - apiGroups:
      {{- keys $groups | sortAlpha | toYaml | nindent 6 }}
    resources: ["*"]
    verbs: [list, watch]
  {{- end }}
---
{{ include "churnctl.binding" (list $ "ClusterRole" "watcher" $account) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "churnctl.metadata" $watcher | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "churnctl.name" $ }}-watcher]
    verbs: [get, update]
  {{- include "churnctl.keyRules" (list $ "hash-key" "hash") | nindent 2 }}
---
{{ include "churnctl.binding" (list $ "Role" "watcher" $account) }}
