{{/* The pod template of churn-agent, given (list $ "agent") or (list $ "watcher"). */}}
{{- define "churnctl.agentPod" -}}
{{- $ := first . }}
{{- $name := include "churnctl.name" $ }}
{{- $values := get $.Values (last .) }}
{{- $scrapes := eq (last .) "agent" }}
{{- $watches := or (not $scrapes) $.Values.watcher.onDaemonSet -}}
{{ include "churnctl.pod" . }}
  {{- if not $scrapes }}
  {{- include "churnctl.spread" . | nindent 2 }}
  {{- end }}
  containers:
    - {{ include "churnctl.container" . | indent 6 | trim }}
      command: [/churn-agent]
      args:
        - --roles={{ compact (list (ternary "scrape" "" $scrapes) (ternary "watch" "" $watches)) | join "," }}
        - --server={{ ($.Values.remote).address | default (printf "%s:7443" (include "churnctl.serverHost" $)) }}
        {{- with ($.Values.remote).serverName }}
        - {{ printf "--server-name=%s" . | quote }}
        {{- end }}
        - --server-ca-file=/run/churnctl/server/ca.crt
        - --server-token-file=/run/churnctl/server/token
        - --listen=:7444
        - --spool-dir=/var/spool/churnctl
        - --spool-size={{ $values.spoolSize }}
        {{- with $.Values.clusterName }}
        - {{ printf "--cluster-name=%s" . | quote }}
        {{- end }}
        {{- if $watches }}
        - --lease-name={{ $name }}-watcher
        - --hash-key-secret={{ $.Release.Namespace }}/{{ $name }}-hash-key
        - {{ printf "--forbidden-advice=Run `helm upgrade %s CHART -n %s --reuse-values` or, if the chart is only rendered, add the groups to watcher.rbac.extraGroups. Those in watcher.rbac.excludeGroups stay out and raise no alert." $.Release.Name $.Release.Namespace | quote }}
        {{- with $.Values.watcher.rbac.excludeGroups }}
        - {{ printf "--withheld-groups=%s" (join "," .) | quote }}
        {{- end }}
        {{- end }}
        {{- if $scrapes }}
        {{- if $values.metricsToken }}
        - --metrics-service-account={{ $.Release.Namespace }}/{{ $name }}-metrics
        - --kubelet-service-account={{ $.Release.Namespace }}/{{ $name }}-kubelet
        {{- end }}
        {{- range $flag, $value := dict "namespaces" (join "," $values.namespaces) "exclude-namespaces" (join "," $values.excludeNamespaces) "namespace-selector" $values.namespaceSelector "selector" $values.selector "exclude-selector" $values.excludeSelector }}
        {{- if $value }}
        - {{ printf "--%s=%s" $flag $value | quote }}
        {{- end }}
        {{- end }}
        {{- range $flag, $on := dict "no-logs" (not $values.logs) "no-trace" (not $values.traces) "port-forward" $values.portForward "sampler" $values.sampler }}
        {{- if $on }}
        - --{{ $flag }}
        {{- end }}
        {{- end }}
        {{- if $values.clientCertificateSecret }}
        - --scrape-cert-file=/run/churnctl/scrape/tls.crt
        - --scrape-key-file=/run/churnctl/scrape/tls.key
        {{- end }}
        {{- end }}
        {{- range concat (ternary $.Values.agent.extraArgs list $scrapes) (ternary $.Values.watcher.extraArgs list $watches) }}
        - {{ quote . }}
        {{- end }}
      ports:
        - {name: http, containerPort: 7444}
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 30
        timeoutSeconds: 10
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 10
      volumeMounts:
        - {name: spool, mountPath: /var/spool/churnctl}
        - {name: server, mountPath: /run/churnctl/server, readOnly: true}
        {{- if $values.clientCertificateSecret }}
        - {name: scrape, mountPath: /run/churnctl/scrape, readOnly: true}
        {{- end }}
  volumes:
    - name: spool
      # The kubelet counts disk blocks and evicts at the limit, so it leaves room.
      emptyDir: {sizeLimit: {{ add (mul (include "churnctl.mebibytes" $values.spoolSize) 2) 16 }}Mi}
    - name: server
      {{- if ($.Values.remote).address }}
      secret: {secretName: {{ quote ($.Values.remote).secret }}, items: [{key: token, path: token}, {key: ca.crt, path: ca.crt}]}
      {{- else }}
      projected:
        sources:
          # The API server does not accept this token, so churn-server cannot pass as an agent.
          - serviceAccountToken: {path: token, audience: churnctl}
          # Naming the key makes the kubelet hold the pod until the server has published it.
          - configMap: {name: {{ $name }}-server-ca, items: [{key: ca.crt, path: ca.crt}]}
      {{- end }}
    {{- with $values.clientCertificateSecret }}
    - name: scrape
      secret: {secretName: {{ quote . }}}
    {{- end }}
{{- end }}
