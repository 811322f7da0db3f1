{{- $server := list $ "server" -}}
{{- $name := printf "%s-server" (include "churnctl.name" $) -}}
{{- $values := .Values.server -}}
{{- $volume := include "churnctl.mebibytes" $values.persistence.size | int64 -}}
{{- if and $values.persistence.enabled (not $values.persistence.existingClaim) $volume (ge (include "churnctl.mebibytes" $values.retentionSize | int64) $volume) -}}
{{- fail "server.retentionSize must be less than server.persistence.size, or the volume fills before old records make room." -}}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
spec:
  selector:
    {{- include "churnctl.selector" $server | nindent 4 }}
  ports:
    - {name: https, port: 7443, targetPort: https}
{{- if and $values.persistence.enabled (not $values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $values.persistence.size }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
spec:
  # One process holds the database. The agents spool while it is replaced.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "churnctl.selector" $server | nindent 6 }}
  template:
    {{- include "churnctl.pod" $server | nindent 4 }}
      containers:
        - {{ include "churnctl.container" $server | indent 10 | trim }}
          command: [/churn-server]
          args:
            - --data=/var/lib/churnctl
            - --listen=:7443
            - --tls-secret={{ .Release.Namespace }}/{{ $values.tls.existingSecret | default (printf "%s-key" $name) }}
            - --tls-names={{ include "churnctl.serverHost" $ }}
            - --ca-configmap={{ .Release.Namespace }}/{{ $name }}-ca
            {{- if include "churnctl.monitored" $ }}
            - --prometheus-rule={{ .Release.Namespace }}/{{ $name }}
            {{- end }}
            - --kubernetes
            {{- with .Values.clusterName }}
            - {{ printf "--cluster-name=%s" . | quote }}
            {{- end }}
            {{- if .Values.agent.metricsToken }}
            {{- /* Operators are lent this account's tokens, and its one rule would open /metrics here too. */}}
            - --deny-users=system:serviceaccount:{{ .Release.Namespace }}:{{ include "churnctl.name" $ }}-metrics
            {{- end }}
            - --retention={{ $values.retention }}
            - --retention-size={{ $values.retentionSize }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 7443}
          # The start reads the whole database, which takes long on a volume with few IOPS.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 1800
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - {name: data, mountPath: /var/lib/churnctl}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          {{- if $values.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ $values.persistence.existingClaim | default $name | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
