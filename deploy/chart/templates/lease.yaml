{{- /*
The watchers create their Lease, and an upgrade cannot adopt an object that Helm did not make.
As a hook it is deleted at uninstall whoever made it, after the role that could make it again.
*/ -}}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "churnctl.metadata" (list $ "watcher") | nindent 2 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
