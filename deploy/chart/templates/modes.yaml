{{- /* It renders nothing, and refuses values that name half of a mode, or two modes. */ -}}
{{- /* An upgrade with --reuse-values brings no defaults, so no template may count on remote, server.fleet or server.service. */ -}}
{{- $remote := .Values.remote | default dict -}}
{{- $fleet := .Values.server.fleet | default dict -}}
{{- $access := .Values.access -}}
{{- if and (not $remote.address) (or $remote.secret $remote.serverName) -}}
  {{- fail "remote.secret and remote.serverName are for a server in another cluster: set remote.address too." -}}
{{- else if and $remote.address (not $remote.secret) -}}
  {{- fail "Set remote.secret to a Secret with this cluster's token, and with the server's ca.crt." -}}
{{- else if and $remote.address (or $fleet.bucket $fleet.database $access.readers $access.admins $access.tenants) -}}
  {{- fail "remote.address installs no server, so server.fleet and access do nothing here: set them where the server runs." -}}
{{- else if or (ne (empty $fleet.bucket) (empty $fleet.database)) (and $fleet.secret (not $fleet.bucket)) -}}
  {{- fail "server.fleet.bucket and server.fleet.database go together: set both, or nothing in server.fleet." -}}
{{- else if contains "@" ($fleet.bucket | default "") -}}
  {{- fail "server.fleet.bucket holds a key, which every reader of Pods would see: put it into server.fleet.secret as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY." -}}
{{- else if regexReplaceAll "^\\w+://" ($fleet.database | default "") "" | regexMatch "(?i):.*@|password *=" -}}
  {{- fail "server.fleet.database holds a password, which every reader of Pods would see: put it into server.fleet.secret as PGPASSWORD." -}}
{{- else if and (or $remote.address $fleet.bucket) (not .Values.clusterName) -}}
  {{- fail "Set clusterName, by which the server tells this cluster from the others." -}}
{{- end -}}
