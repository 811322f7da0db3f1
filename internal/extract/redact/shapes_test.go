package redact

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// hidden are objects with a credential at each §.
var hidden = []string{
	`{"auth":{"password":{"value":"§"}}}`,
	`{"passwords":{"admin":"§","user":"§","teams":{"a":["§","§"]}}}`,
	`{"passwords":[{"name":"admin","value":"§"}]}`,
	`{"credentials":{"admin":"§","pw":"§"}}`,
	`{"secrets":{"db":"§"},"secret":{"value":"§"},"secretValue":"§"}`,
	`{"apiKey":{"key":"§"},"tokens":["§","§"]}`,
	`{"SECRET_KEY_BASE":"§","PASSWORD_ADMIN":"§","DB_PASSWORD_2":"§","adminPasswordValue":"§","secret_key_base":"§"}`,
	`{"PGPASSWORD":"§","DB_PASS_RO":"§","adminDBPassword2":"§","api_key_prod":"§","tokenForCI":"§","passwordBase64":"§"}`,
	`{"a":[{"key":"password","value":"§"},{"Name":"db.password","Value":"§"},{"name":"API_TOKEN_2","val":"§"}]}`,
	`{"a":[{"ParameterKey":"DBPassword","ParameterValue":"§"},{"header":"X-Api-Key","value":"§"}]}`,
	`{"a":[{"name":"password","values":["§"]},{"name":"token","stringValue":"§"},{"value":"§","variable":"password"}]}`,
	`{"patch":[{"op":"add","path":"/spec/password","value":"§"}]}`,
	`{"credentials":[{"key":"password","value":"§"}]}`,
	`{"dsn":"postgres://u:§/§@db:5432/a","b":"https://u:§/§@h/a","c":"amqp://u:12/§@mq","d":"redis://:a@§/§@cache"}`,
	`{"args":["--password-admin=§","--token-ci","§","--set","db.password.value=§","-Dssl.keyStorePassword=§"]}`,
	`{"command":"redis-server --requirepass § --masterauth § --api-token-2 §"}`,
	// Charts and operators: Grafana, Argo CD, Harbor, Vault, Kafka, ClickHouse, Keycloak, Alertmanager.
	`{"secureJsonData":{"basicAuthPassword":"§"},"configs":{"secret":{"argocdServerAdminPassword":"§","extra":{"dex":"§"}}}}`,
	`{"imageCredentials":{"password":"§"},"appRole":{"secret_id":"§"},"ldap":{"bindPW":"§"},"staticPasswords":[{"passwordHash":"§"}]}`,
	`{"sasl.jaas.config":"PlainLoginModule required username='a' password='§';","client":{"passwords":["§"]}}`,
	`{"users":{"admin/password":"§","admin/password_sha256_hex":"§"},"xml":"<a><password>§</password></a>"}`,
	`{"credentials":[{"type":"password","value":"§"}],"authorization":{"credentials":"§-X"},"vpn":{"psk":"§"}}`,
	`{"privateKey":"first line\n§\n","passwordFileContents":"§"}`,
}

// kept are objects with references and settings, and no credential.
var kept = []string{
	`{"passwordFile":"pw.txt","passwordSecretRef":{"key":"DB_PW","name":"db"},"secretName":"db","tokenExpirationSeconds":3600}`,
	`{"password":{"valueFrom":{"secretKeyRef":{"key":"password","name":"db","optional":true}}}}`,
	`{"password":{"key":"password","name":"db"},"token":{"key":"t","secretName":"db"},"apiKey":{"key":"k","secret":"db"}}`,
	`{"secret":{"defaultMode":420,"items":[{"key":"ca","path":"CA.pem"}],"secretName":"tls"}}`,
	`{"serviceAccountToken":{"audience":"vault","expirationSeconds":3607,"path":"token"}}`,
	`{"imagePullSecrets":["regcred",{"name":"pull"}],"secrets":[{"name":"a","namespace":"b"}]}`,
	`{"privateKey":{"algorithm":"RSA","encoding":"PKCS1","rotationPolicy":"Always","size":2048},"secretTemplate":{"labels":{"a":"B"}}}`,
	`{"token":{"conditions":[{"lastTransitionTime":"2026-01-02T03:04:05Z","reason":"Issued","status":"True","type":"Ready"}]}}`,
	`{"credentials":{"secretRef":{"key":"creds","name":"aws"},"source":"Secret"},"secrets":{"users":"db-users"}}`,
	`{"authorization":{"superUsers":["CN=a"],"type":"simple"},"secretStoreRef":{"kind":"ClusterSecretStore"}}`,
	`{"password_encryption":"scram-sha-256","secretKeys":{"adminPasswordKey":"postgres-password"},"tokenUrl":"https://a:8443/t"}`,
	`{"authorization.k8s.io/decision":"allow","example.com/secret-hash":"e74b2ac57963c7f3ba19122a8c31c9f2","secrets.example.com/owner":"Ops"}`,
	`{"args":["--authorization-mode","RBAC","--token-ttl=1h","--secret-name","db"],"image":"ghcr.io/a/external-secrets:v0.9.1-RC"}`,
	`{"a":"token-service:8080","b":"oci://registry:5000/a@sha256:e74b","token-service":{"ready":"Yes"}}`,
	`{"env":[{"name":"PASSWORD_FILE","value":"pw"},{"name":"SECRET_NAME","value":"db"},{"name":"TOKEN_TTL","value":"5"}]}`,
}

// asText returns a document as annotations, ConfigMaps and logs quote it.
func asText(t *testing.T, doc string) []string {
	t.Helper()
	y, err := yaml.JSONToYAML([]byte(doc))
	if err != nil {
		t.Fatal(err)
	}
	return []string{doc, string(y), "applying " + strconv.Quote(doc), `{"data":{"config.yaml":` + strconv.Quote(string(y)) + "}}"}
}

func TestShapesOfCredentials(t *testing.T) {
	r := Random()
	for _, shape := range hidden {
		for _, value := range []string{secret, "hunter2"} {
			doc := strings.ReplaceAll(shape, "§", value)
			got := redacted(t, r, doc)
			if strings.Contains(got, value) || redacted(t, r, got) != got {
				t.Errorf("got %s", got)
			}
			if other := redacted(t, r, strings.ReplaceAll(shape, "§", value+"x")); other == got || redacted(t, r, doc) != got {
				t.Errorf("hashes do not follow values in %s", shape)
			}
			for _, text := range asText(t, doc) {
				if got := r.Text(text); strings.Contains(got, value) {
					t.Errorf("Text gave %s", got)
				}
			}
		}
	}
	if got := redacted(t, r, `{"PASSWORD_ADMIN":4711471,"passwords":{"a":4711471}}`); strings.Count(got, Prefix) != 2 {
		t.Errorf("got %s", got)
	}
}

func TestShapesOfReferences(t *testing.T) {
	r := Random()
	for _, doc := range kept {
		if got := redacted(t, r, doc); strings.Contains(got, Prefix) {
			t.Errorf("got %s", got)
		}
		for _, text := range asText(t, doc) {
			if got := r.Text(text); got != text {
				t.Errorf("Text gave %s", got)
			}
		}
	}
}

func TestKeysCostNoAllocation(t *testing.T) {
	r := Random()
	var items []any
	for range 100 {
		items = append(items, map[string]any{"passwordSecretRef": map[string]any{"name": "db"}, "key": "a", "Value": "b", "terminationMessagePolicy": "File"})
	}
	if n := testing.AllocsPerRun(5, func() { r.Object(map[string]any{"items": items}) }); n > 2 {
		t.Errorf("%v allocations for 500 keys", n)
	}
}

// A generated password may hold any punctuation, which must end neither it nor the map around it.
func TestPunctuationInCredentials(t *testing.T) {
	const punctuation = `"'\{}[],:; #=&`
	r, random := Random(), rand.New(rand.NewPCG(1, 2))
	password := func() string {
		b := []byte("Q")
		for range 1 + random.IntN(4) {
			b = append(b, punctuation[random.IntN(len(punctuation))])
		}
		if random.IntN(2) == 0 {
			return secret + string(b)
		}
		return string(b) + secret
	}
	for range 300 {
		a, b := strconv.Quote(password()), strconv.Quote(password())
		for _, shape := range []string{
			`{"password":%s,"token":%s,"z":"stays"}`,
			`{"passwords":{"a":%s,"b":%s},"z":"stays"}`,
			`{"passwords":[%s,%s],"z":"stays"}`,
			`{"env":[{"name":"DB_PASSWORD","value":%s},{"name":"TOKEN","value":%s}],"z":"stays"}`,
		} {
			for _, text := range asText(t, fmt.Sprintf(shape, a, b)) {
				if got := r.Text(text); strings.Contains(got, secret) || !strings.Contains(got, "stays") || r.Text(got) != got {
					t.Fatalf("Text(%s) = %s", text, got)
				}
			}
		}
	}
}
