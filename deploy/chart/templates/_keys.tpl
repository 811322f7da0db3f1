{{/*
A Secret that its user fills inside the cluster, so that no rendering holds a key or differs from
the last. It takes (list $ NAME OLDER-NAME).

Chart 0.1 rendered the keys into OLDER-NAME. An upgrade would delete that Secret before the new pod
could copy it, so it stays in the release until the copy is made.
*/}}
{{- define "churnctl.keySecret" -}}
{{- $ := first . -}}
{{- $older := last . -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "churnctl.metadata" (initial .) | nindent 2 }}
  annotations:
    churnctl.io/generate: "true"
    churnctl.io/copy-from: {{ include "churnctl.name" $ }}-{{ $older }}
type: Opaque
{{- with include "churnctl.uncopiedSecret" . | fromJson }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "churnctl.metadata" (list $ $older) | nindent 2 }}
type: {{ .type }}
data:
  {{- toYaml .data | nindent 2 }}
{{- end }}
{{- end }}

{{/* The older Secret as JSON while it waits to be copied, else {}. It takes the same list. */}}
{{- define "churnctl.uncopiedSecret" -}}
{{- $ := first . }}
{{- $name := include "churnctl.name" $ }}
{{- $current := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" $name (index . 1)) }}
{{- $older := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" $name (last .)) }}
{{- $ours := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $older) $.Release.Name }}
{{- and $ours (empty $current.data) | ternary $older dict | toJson }}
{{- end }}

{{/* The RBAC rules to fill such a Secret. It takes the same list. */}}
{{- define "churnctl.keyRules" -}}
{{- $name := include "churnctl.name" (first .) -}}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-{{ index . 1 }}], verbs: [get, update]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-{{ last . }}], verbs: [get]}
{{- end }}
