# A shell on the server's volume, to restore a backup. See docs/operations.md.
apiVersion: v1
kind: Pod
metadata:
  name: volume-shell
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    # On OpenShift, delete these two lines.
    runAsUser: 65532
    fsGroup: 65532
  containers:
    - name: shell
      image: busybox:stable
      command: [sleep, "86400"]
      workingDir: /data
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: churnctl-server}
