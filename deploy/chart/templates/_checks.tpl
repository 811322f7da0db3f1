{{/*
Kubernetes accepts a workload whose pods can never run, and Helm then says "deployed". These
checks refuse such a release. They pass where Helm cannot see the cluster, as in `helm template`.
*/}}

{{/* Fails if the server's claim will get no volume. It takes (list $ CLAIM-NAME). */}}
{{- define "churnctl.checkClaim" -}}
{{- $ := first . }}
{{- $values := $.Values.server.persistence }}
{{- $claim := lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (last .) }}
{{- $otherwise := "To try churnctl with a history that ends with the server's pod, set server.persistence.enabled=false." }}
{{- if or (dig "spec" "volumeName" "" $claim) (not (lookup "v1" "Namespace" "" "kube-system")) }}
{{- else if $values.existingClaim }}
  {{- if not $claim }}
    {{- fail (printf "The namespace %s has no claim %s, so the server would stay Pending. Create it first, or unset server.persistence.existingClaim." $.Release.Namespace (last .)) }}
  {{- end }}
{{- else }}
  {{- $wanted := $values.storageClass }}
  {{- $classes := dict }}
  {{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
    {{- $_ := set $classes .metadata.name .provisioner }}
    {{- $marks := pick (.metadata.annotations | default dict) "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" }}
    {{- if and (not $values.storageClass) (has "true" (values $marks)) }}{{ $wanted = .metadata.name }}{{ end }}
  {{- end }}
  {{- $served := not (has (get $classes $wanted) (list "" "kubernetes.io/no-provisioner")) }}
  {{- if not $served }}
    {{- range (lookup "v1" "PersistentVolume" "" "").items }}
      {{- $free := has (dig "status" "phase" "" .) (list "Pending" "Available") }}
      {{- $served = or $served (and $free (eq (.spec.storageClassName | default "") $wanted)) }}
    {{- end }}
  {{- end }}
  {{- if not $served }}
    {{- $cause := "The cluster has no default StorageClass" }}
    {{- if hasKey $classes $wanted }}{{ $cause = printf "The StorageClass %s provisions nothing" $wanted }}
    {{- else if $wanted }}{{ $cause = printf "The cluster has no StorageClass %s" $wanted }}
    {{- end }}
    {{- $others := keys (omit $classes $wanted) | sortAlpha | join ", " }}
    {{- $cure := empty $others | ternary "Install a storage provisioner" (printf "Set server.persistence.storageClass to one of: %s" $others) }}
    {{- fail (printf "%s, and no PersistentVolume is free for the claim, so the server would stay Pending. %s, or create a volume of %s. %s" $cause $cure $values.size $otherwise) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Fails if the namespace's Pod Security would refuse the agents. */}}
{{- define "churnctl.checkSampler" -}}
{{- if .Values.agent.sampler }}
  {{- $label := "pod-security.kubernetes.io/enforce" }}
  {{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" $label "privileged" }}
  {{- if ne $level "privileged" }}
    {{- fail (printf "agent.sampler runs the agents as root in the node's PID namespace, which the Pod Security level %s of the namespace %s forbids. Allow it with `kubectl label namespace %s %s=privileged --overwrite`, or leave it off and sample single pods with `churn-agent sample`." $level .Release.Namespace .Release.Namespace $label) }}
  {{- end }}
{{- end }}
{{- end }}
