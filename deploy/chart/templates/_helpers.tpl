{{- define "churnctl.name" -}}
{{- if contains "churnctl" .Release.Name }}{{ .Release.Name | trunc 48 | trimSuffix "-" }}
{{- else }}{{ printf "%s-churnctl" .Release.Name | trunc 48 | trimSuffix "-" }}
{{- end }}
{{- end }}

{{- define "churnctl.serverHost" -}}
{{ include "churnctl.name" . }}-server.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "churnctl.image" -}}
{{- $repository := required "Set image.repository, or install the chart that `go run ./deploy/release --push REPOSITORY` leaves in dist." .Values.image.repository }}
{{- if .Values.image.digest }}{{ $repository }}@{{ .Values.image.digest }}
{{- else }}{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* A whole number of Mi, Gi or Ti in Mi. Any other spelling gives 0. */}}
{{- define "churnctl.mebibytes" -}}
{{- $size := toString . }}
{{- mul (regexFind "^[0-9]+" $size) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (regexReplaceAll "^[0-9]+" $size "") | default 0) }}
{{- end }}

{{/* "true" if the ServiceMonitor and the rules are made, else nothing. */}}
{{- define "churnctl.monitored" -}}
{{- $enabled := toString .Values.monitoring.enabled }}
{{- $served := .Capabilities.APIVersions }}
{{- $hasKinds := and ($served.Has "monitoring.coreos.com/v1/ServiceMonitor") ($served.Has "monitoring.coreos.com/v1/PrometheusRule") }}
{{- /* The output of `kubectl api-versions`, given to `helm template`, names no kinds. */}}
{{- $hasGroup := and ($served.Has "monitoring.coreos.com/v1") (not ($served.Has "v1/Pod")) }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (or $hasKinds $hasGroup)) }}true{{ end }}
{{- end }}

{{/* The templates from here on take (list $ COMPONENT). */}}

{{/* churnctl finds the server by the name and component labels, so no value changes them. */}}
{{- define "churnctl.selector" -}}
app.kubernetes.io/name: churnctl
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "churnctl.labels" -}}
{{ include "churnctl.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "churnctl.clusterMetadata" -}}
name: {{ include "churnctl.name" (first .) }}-{{ last . }}
labels:
  {{- include "churnctl.labels" . | nindent 2 }}
{{- end }}

{{- define "churnctl.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "churnctl.clusterMetadata" . }}
{{- end }}

{{- define "churnctl.account" -}}
- kind: ServiceAccount
  namespace: {{ (first .).Release.Namespace | quote }}
  name: {{ include "churnctl.name" (first .) }}-{{ last . }}
{{- end }}

{{- define "churnctl.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "churnctl.selector" . | nindent 8 }}
{{- end }}

{{/* A pod template up to its containers. */}}
{{- define "churnctl.pod" -}}
{{- $ := first . }}
{{- $values := get $.Values (last .) -}}
metadata:
  labels:
    {{- include "churnctl.labels" . | nindent 4 }}
  annotations:
    {{- toYaml (merge (dict) $values.podAnnotations (dict "churnctl.io/scrape" "false")) | nindent 4 }}
spec:
  serviceAccountName: {{ include "churnctl.name" $ }}-{{ last . }}
  enableServiceLinks: false
  {{- $samples := and (eq (last .) "agent") $values.sampler }}
  {{- if $samples }}
  hostPID: true
  {{- end }}
  securityContext:
    {{- if $samples }}
    {{- /* Only root keeps a container's capabilities. */}}
    runAsUser: 0
    {{- else }}
    runAsNonRoot: true
    {{- end }}
    seccompProfile: {type: RuntimeDefault}
    {{- /* A new volume belongs to root. OpenShift picks the group itself, and refuses ours. */}}
    {{- if and (eq (last .) "server") (not ($.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    {{- end }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- if and (eq (last .) "agent") (not $values.affinity) }}
  {{- /* A virtual node has only its taint to keep DaemonSets off, and a pod there would stay pending. */}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
  {{- end }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "churnctl.container" -}}
{{- $ := first . -}}
name: {{ last . }}
image: {{ include "churnctl.image" $ | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson (get $.Values (last .)).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  {{- if and (eq (last .) "agent") $.Values.agent.sampler }}
  capabilities: {drop: [ALL], add: [PERFMON, SYS_PTRACE, IPC_LOCK]}
  {{- else }}
  capabilities: {drop: [ALL]}
  {{- end }}
env:
  # Advice then names the chart's values, and not flags.
  - {name: CHURNCTL_CHART, value: {{ $.Chart.Version | quote }}}
  - name: GOMEMLIMIT
    valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
  - name: NODE_NAME
    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
{{- end }}

{{/* Binds a role, given (list $ KIND ROLE SUBJECTS-AS-YAML). */}}
{{- define "churnctl.binding" -}}
{{- $ := first . }}
{{- $kind := index . 1 }}
{{- $role := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include (eq $kind "Role" | ternary "churnctl.metadata" "churnctl.clusterMetadata") (list $ $role) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "churnctl.name" $ }}-{{ $role }}
subjects:
  {{- last . | nindent 2 }}
{{- end }}

{{/* An account that no pod runs as, with one cluster-wide rule, given (list $ NAME RULE-AS-YAML). */}}
{{- define "churnctl.tokenAccount" -}}
{{- $account := initial . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "churnctl.metadata" $account | nindent 2 }}
  annotations:
    # Kubernetes deletes a token's Secret that comes before its account.
    argocd.argoproj.io/sync-wave: "-1"
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "churnctl.clusterMetadata" $account | nindent 2 }}
rules:
  - {{ last . }}
---
{{ include "churnctl.binding" (list (first .) "ClusterRole" (last $account) (include "churnctl.account" $account)) }}
{{- end }}
