package replay

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The object is a Deployment's running pod. Its managedFields are derived from
// the rest, so that they have a real pod's size.
const (
	ownMetadata = `"generateName":"web-7d9c8b6f54-","labels":{"app.kubernetes.io/instance":"web","app.kubernetes.io/name":"web","pod-template-hash":"7d9c8b6f54"},` +
		`"annotations":{"prometheus.io/port":"8080","prometheus.io/scrape":"true"},` +
		`"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-7d9c8b6f54","uid":"5b0c1d52-6a51-4f0e-9d4b-0c5a3c8f7e21","controller":true,"blockOwnerDeletion":true}]`
	probe = `{"httpGet":{"path":"/healthz","port":8080,"scheme":"HTTP"},"timeoutSeconds":1,"periodSeconds":10,"successThreshold":1,"failureThreshold":3}`
	spec  = `{"volumes":[{"name":"config","configMap":{"name":"web","defaultMode":420}},{"name":"cache","emptyDir":{}}],` +
		`"containers":[{"name":"web","image":"registry.example/web:v1.42.0","args":["--listen=:8080","--config=/etc/web/config.yaml"],` +
		`"ports":[{"name":"http","containerPort":8080,"protocol":"TCP"}],` +
		`"env":[{"name":"LOG_LEVEL","value":"info"},{"name":"REGION","value":"north"},{"name":"POD_NAME","valueFrom":{"fieldRef":{"apiVersion":"v1","fieldPath":"metadata.name"}}}],` +
		`"resources":{"limits":{"memory":"256Mi"},"requests":{"cpu":"100m","memory":"128Mi"}},` +
		`"volumeMounts":[{"name":"config","mountPath":"/etc/web"},{"name":"cache","mountPath":"/var/cache/web"}],` +
		`"livenessProbe":` + probe + `,"readinessProbe":` + probe + `,"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File","imagePullPolicy":"IfNotPresent"}],` +
		`"restartPolicy":"Always","terminationGracePeriodSeconds":30,"dnsPolicy":"ClusterFirst","serviceAccountName":"web","nodeName":"node-17",` +
		`"securityContext":{"runAsNonRoot":true},"schedulerName":"default-scheduler","enableServiceLinks":true,"preemptionPolicy":"PreemptLowerPriority"}`
	condition = `"status":"True","lastProbeTime":null,"lastTransitionTime":"2026-01-01T00:00:00Z"}`
	status    = `{"phase":"Running","conditions":[{"type":"Initialized",` + condition + `,{"type":"ContainersReady",` + condition + `,{"type":"PodScheduled",` + condition +
		`,{"type":"Ready","status":"True","lastProbeTime":"%[5]s","message":"check %[4]d"}],"hostIP":"127.0.0.17","podIP":"127.1.0.17","startTime":"2026-01-01T00:00:00Z",` +
		`"containerStatuses":[{"name":"web","state":{"running":{"startedAt":"2026-01-01T00:00:00Z"}},"ready":true,"restartCount":0,"image":"registry.example/web:v1.42.0",` +
		`"imageID":"registry.example/web@sha256:4f1c0e6a9b7d3c2e8f5a1b0c9d8e7f6a5b4c3d2e1f0a9b8c7d6e5f4a3b2c1d0e","started":true}],"qosClass":"Burstable"}`
)

// template holds format strings that take a name, a namespace, an object's
// number, a resourceVersion and a time.
type template struct{ metadata, whole string }

func newTemplate() *template {
	const entry = `"operation":"Update","apiVersion":"v1","fieldsType":"FieldsV1"`
	metadata := `"metadata":{"name":"%[1]s","namespace":"%[2]s","uid":"0c5a3c8f-7e21-4f0e-9d4b-%012[3]d","resourceVersion":"%[4]d","creationTimestamp":"2026-01-01T00:00:00Z",` + ownMetadata +
		`,"managedFields":[{"manager":"kube-controller-manager",` + entry + `,"time":"2026-01-01T00:00:00Z","fieldsV1":` + fieldsOf(`{"metadata":{`+ownMetadata+`},"spec":`+spec+`}`) +
		`},{"manager":"kubelet",` + entry + `,"time":"%[5]s","subresource":"status","fieldsV1":` + fieldsOf(`{"status":`+status+`}`) + `}]}`
	return &template{
		metadata: `{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1",` + metadata + `}`,
		whole:    `{"kind":"Pod","apiVersion":"v1",` + metadata + `,"spec":` + spec + `,"status":` + status + `}`,
	}
}

func nameOf(object int) string { return fmt.Sprint("web-7d9c8b6f54-", object) }

func namespaceOf(object int) string { return fmt.Sprint("team-", object%97) }

func (t *template) append(b []byte, object, change int, whole bool) []byte {
	format := t.metadata
	if whole {
		format = t.whole
	}
	at := time.Unix(1_800_000_000+int64(change/1000), 0).UTC().Format(time.RFC3339)
	return fmt.Appendf(b, format, nameOf(object), namespaceOf(object), object, firstVersion+change+1, at)
}

// fieldsOf returns the field set of a JSON value.
func fieldsOf(value string) string {
	var parts []string
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	if json.Unmarshal([]byte(value), &fields) == nil {
		for key, field := range fields {
			parts = append(parts, fmt.Sprintf(`"f:%s":%s`, key, fieldsOf(string(field))))
		}
	} else if json.Unmarshal([]byte(value), &items) == nil {
		for _, item := range items {
			var keys struct{ Name, Type string }
			if json.Unmarshal(item, &keys) != nil {
				continue
			}
			key := fmt.Sprintf(`k:{"name":%q}`, keys.Name)
			if keys.Name == "" {
				key = fmt.Sprintf(`k:{"type":%q}`, keys.Type)
			}
			parts = append(parts, fmt.Sprintf("%q:%s", key, fieldsOf(string(item))))
		}
	}
	if len(parts) > 0 {
		parts = append(parts, `".":{}`)
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, ",") + "}"
}
