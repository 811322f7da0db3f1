{{- if not (.Values.remote).address }}
{{- $server := list $ "server" -}}
{{- $name := printf "%s-server" (include "churnctl.name" $) -}}
{{- $values := .Values.server -}}
{{- $fleet := ($values.fleet).bucket -}}
{{- $persistent := and $values.persistence.enabled (not $fleet) -}}
{{- $volume := include "churnctl.mebibytes" $values.persistence.size | int64 -}}
{{- if and $persistent (not $values.persistence.existingClaim) $volume (ge (include "churnctl.mebibytes" $values.retentionSize | int64) $volume) -}}
{{- fail "server.retentionSize must be less than server.persistence.size, or the volume fills before old records make room." -}}
{{- end -}}
{{- if $persistent }}{{ include "churnctl.checkClaim" (list $ ($values.persistence.existingClaim | default $name)) }}{{ end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
  {{- with ($values.service).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ ($values.service).type | default "ClusterIP" }}
  selector:
    {{- include "churnctl.selector" $server | nindent 4 }}
  ports:
    - {name: https, port: 7443, targetPort: https}
{{- if and $persistent (not $values.persistence.existingClaim) }}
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
  {{- if $fleet }}
  replicas: {{ dig "replicas" 3 $values.fleet }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}
  {{- else }}
  # One process holds the database. The agents spool while it is replaced.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "churnctl.selector" $server | nindent 6 }}
  template:
    {{- include "churnctl.pod" $server | nindent 4 }}
      {{- if $fleet }}
      {{- include "churnctl.spread" $server | nindent 6 }}
      {{- end }}
      containers:
        - {{ include "churnctl.container" $server | indent 10 | trim }}
          command: [/churn-server]
          {{- with ($values.fleet).secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          args:
            {{- if $fleet }}
            - {{ printf "--bucket=%s" ($values.fleet).bucket | quote }}
            - {{ printf "--database=%s" ($values.fleet).database | quote }}
            {{- else }}
            - --data=/var/lib/churnctl
            - --retention-size={{ $values.retentionSize }}
            {{- end }}
            {{- if $values.tokensSecret }}
            - --tokens-file=/run/churnctl/tokens/tokens
            {{- end }}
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
            {{- if not $fleet }}
            - {name: data, mountPath: /var/lib/churnctl}
            {{- end }}
            {{- if $values.tokensSecret }}
            - {name: tokens, mountPath: /run/churnctl/tokens, readOnly: true}
            {{- end }}
            {{- if ($values.fleet).caSecret }}
            - {name: store-ca, mountPath: /run/churnctl/store-ca, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        {{- if not $fleet }}
        - name: data
          {{- if $persistent }}
          persistentVolumeClaim: {claimName: {{ $values.persistence.existingClaim | default $name | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
        {{- with $values.tokensSecret }}
        - name: tokens
          secret: {secretName: {{ quote . }}, items: [{key: tokens, path: tokens}]}
        {{- end }}
        {{- with ($values.fleet).caSecret }}
        - name: store-ca
          secret: {secretName: {{ quote . }}}
        {{- end }}
        - name: tmp
          emptyDir: {}
{{- if $fleet }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "churnctl.metadata" $server | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "churnctl.selector" $server | nindent 6 }}
{{- end }}
{{- end }}
