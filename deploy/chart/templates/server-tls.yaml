{{- if not (.Values.remote).address }}
{{- $tls := .Values.server.tls -}}
{{- $key := list $ "server-key" "server-tls" -}}
{{- $data := dict -}}
{{- if not $tls.existingSecret -}}
{{- if $tls.ca }}{{ fail "server.tls.ca is the authority of server.tls.existingSecret: set both, or neither." }}{{ end -}}
{{- with include "churnctl.uncopiedSecret" $key | fromJson }}{{ $_ := set $data "ca.crt" (get .data "ca.crt" | b64dec) }}{{ end -}}
{{ include "churnctl.keySecret" $key }}
---
{{- else if $tls.ca -}}
{{- $_ := set $data "override.crt" $tls.ca -}}
{{- else if lookup "v1" "Namespace" "" "kube-system" -}}
{{- /* Helm can see the cluster, so a mistake need not wait for the server's start. */ -}}
{{- $_ := lookup "v1" "Secret" .Release.Namespace $tls.existingSecret | dig "data" "ca.crt" "" | required "Set server.tls.ca: the Secret in server.tls.existingSecret was not found, or has no ca.crt." -}}
{{- end }}
# The server publishes its authority here, as ca.crt.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "churnctl.metadata" (list $ "server-ca") | nindent 2 }}
{{- with $data }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
