{{- $agent := list $ "agent" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "churnctl.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "churnctl.selector" $agent | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    {{- include "churnctl.agentPod" $agent | nindent 4 }}
