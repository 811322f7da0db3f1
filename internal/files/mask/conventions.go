package mask

import (
	"regexp"
	"strings"
)

// conventions matches what is not replaced word by word: Kubernetes' own names,
// what the analysis reads, and what has a shape to keep.
var conventions = regexp.MustCompile(strings.Join([]string{
	`\b(?:redacted|masked)[#-][0-9a-f]+\b`,
	`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*Z?`,
	`\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`,
	`\bsha256:[0-9a-f]{8,}`,
	`\b\d{1,3}(?:\.\d{1,3}){3}\b`,
	`\b\d{1,3}(?:-\d{1,3}){3}\b`,
	`\b[0-9a-f]{4}(?::[0-9a-f]{0,4}){2,7}\b`,

	`\b(?:[a-z-]+\.)*(?:kubernetes\.io|helm\.sh|churnctl\.io)/[A-Za-z-]+`,
	`\b(?:[a-z]+\.)+k8s\.io\b`,
	`\bolm\.(?:owner(?:\.kind|\.namespace)?|managed|operatorGroup|operatorNamespace|targetNamespaces|deployment-spec-hash)\b`,
	`\b(?:pod-template-hash|controller-revision-hash|before-first-apply|Go-http-client|cluster-admin|cluster\.local)\b`,
	`\bkube-(?:system|public|node-lease|apiserver|controller-manager|scheduler|proxy|root-ca\.crt|api-access)\b`,
	`\bkubectl(?:-(?:client-side-apply|last-applied|create|edit|patch|replace|label|annotate|set|scale|rollout|run|expose))?\b`,
	`\b(?:generic-garbage-collector|(?:deployment|replicaset|statefulset|daemon-set|job|cronjob|endpoint|endpointslice|namespace|clusterrole-aggregation)-controller)\b`,
	`\bsystem:(?:serviceaccounts?|nodes?|masters|admin|anonymous|authenticated|apiserver)\b`,
	`Pod resources updated by|LimitRanger plugin set|(?:cpu|memory)(?:, memory)? (?:limit|request)(?: for container)?`,
}, "|"))

// generic words say nothing of whose name they are in, and keep it readable.
var generic = set(`default system kube kubernetes kubelet k8s helm controller manager operator webhook admission leader lock
	controllers main app server deployment bin unknown oc k3s mozilla
	true false null http https tcp udp grpc svc com org net io sh dev latest linux amd64 arm64 localhost
	log txt json jsonl yaml yml gz zip tar pb pprof churn standard input`)

// common words are replaced inside a name, and not where they stand alone in a message or as a field.
var common = set(`a access account active added after all already an and annotations any api app apply are args as at auth available
	be because been before binding but by cache can cannot cert change changes check client cluster command complete condition conditions
	config configuration conflict connection container containers context could count cpu create created creating data deadline delete
	deleted deleting denied deployment desired did does done due edit empty end env error errors event events exceeded exists failed
	failure field file finalizers finished for forbidden found from generation get group has have health host id image images in info
	init install internal invalid is it items its job key labels last latest lease limit limits list loop managed max may memory message
	metadata metrics min missing mode modified name names namespace new no node none not object of off ok old on one only operation or
	other out owner passed patch path pending phase please pod policy port ports profile progress proxy queue rate read ready reason
	reconcile reconciling ref refs refused release replicas request requests resource resources retry role rule rules run running scope
	secret selector server service set size skipped source spec start started starting state status storage strategy succeeded success
	sync target template than that the this time timeout to token trace try type unable unknown up update updated updating user valid
	validation value values version view volume volumes wait waiting was watch when which will with write your`)
