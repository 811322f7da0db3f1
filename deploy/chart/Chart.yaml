apiVersion: v2
name: churnctl
description: Records what Kubernetes operators do, and names the cause when one churns
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
annotations:
  licenses: Apache-2.0
