{{- $agent := list $ "agent" -}}
{{- include "churnctl.checkSampler" $ -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "churnctl.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "churnctl.selector" $agent | nindent 6 }}
  updateStrategy:
    {{- if .Values.agent.sampler }}
    # A policy that Helm cannot see may refuse these pods, so an old one goes only when its successor is ready.
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
    {{- else }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
    {{- end }}
  template:
    {{- include "churnctl.agentPod" $agent | nindent 4 }}
