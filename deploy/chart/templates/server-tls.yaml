{{- $tls := .Values.server.tls -}}
{{- $name := $tls.existingSecret | default (printf "%s-server-tls" (include "churnctl.name" $)) -}}
{{- $data := lookup "v1" "Secret" .Release.Namespace $name | dig "data" (dict) -}}
{{- if not $tls.existingSecret -}}
{{- if not $data -}}
{{- /* The authority's key is not kept, so nothing else can be signed with it. */ -}}
{{- $host := include "churnctl.serverHost" $ -}}
{{- $ca := genCA "churnctl" 3650 -}}
{{- $cert := genSignedCert "churn-server" (list "127.0.0.1") (list $host "localhost") 3650 $ca -}}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) -}}
{{- end -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "churnctl.metadata" (list $ "server-tls") | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "churnctl.metadata" (list $ "server-ca") | nindent 2 }}
data:
  ca.crt: {{ $tls.ca | default (get $data "ca.crt" | b64dec) | required "Set server.tls.ca: the Secret in server.tls.existingSecret was not found, or has no ca.crt." | quote }}
