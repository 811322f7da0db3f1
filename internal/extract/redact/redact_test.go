package redact

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const secret = "Xy7planted9Qz"

// Built from parts, so that no scanner takes them for real ones.
var (
	pemKey = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + secret + "\n-----END RSA PRIVATE KEY-----"
	leaks  = []string{
		"postgres://app:" + secret + "@db:5432/shop",
		"redis://:" + secret + "@cache",
		"https://" + secret + "0000@git.example.com/a.git",
		"https://example.com/hook?a=1&access_token=" + secret + "&b=2",
		"host=db password=" + secret + " sslmode=off",
		"password = " + secret,
		"login failed, password: " + secret,
		"password:\t" + secret,
		"user:" + secret + "@tcp(db:3306)/shop",
		`{"apiKey": "` + secret + `"}`,
		`{\"client_secret\":\"a b ` + secret + `\"}`,
		`{"name":"DB_PASSWORD","value":"` + secret + `"}`,
		"- name: API_TOKEN\n  value: " + secret,
		`EnvVar{Name:"JWT_SECRET", Value:"` + secret + `"}`,
		"--db-password=a&" + secret,
		"run --token " + secret + " --v=2",
		"Authorization: Bearer " + secret,
		"sent Bearer " + secret + " upstream",
		"eyJhbGciOiJSUzI1NiJ9." + secret + ".sig",
		"ghp" + "_0123456789" + secret,
		"https://hooks.slack.com/services/T0/B0/" + secret,
		pemKey,
		`{"args":["--password","` + secret + `"]}`,
		"token=" + strings.Repeat("a", 2*maxAhead) + secret,
		"key=password value=" + secret,
		"user=app\ndb.password=a,b; " + secret + "\n",
		"{'passwords': {'a': 'b}', 'c': '" + secret + "'}}",
		`cut short: "data: |\n  passwords:\n    a: ` + secret,
		`{"a":"{\"b\":\"tokens:\\n- ` + secret + `\\n\"}"}`,
		"spec {Password:{Value:" + secret + "} Passwords:map[admin:" + secret + "] Tokens:[a " + secret + "]}",
	}
)

func TestTextHidesCredentials(t *testing.T) {
	r := Random()
	for _, s := range leaks {
		got := r.Text(s)
		if strings.Contains(got, secret) || !strings.Contains(got, Prefix) {
			t.Errorf("Text(%q) = %q", s, got)
		}
		if again := r.Text(got); again != got {
			t.Errorf("Text(%q) = %q, then %q", s, got, again)
		}
	}
	if got, want := r.Text("a://u:pw@h?token=pw&x=1"), "a://u:"+r.hide("pw")+"@h?token="+r.hide("pw")+"&x=1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTextLeavesTheRest(t *testing.T) {
	r := Random()
	for _, s := range []string{
		"failed to get token: connection refused",
		`secret "db-password" not found`,
		"system:serviceaccount:token:reader",
		"secret=shop/db-credentials",
		"--token-file=/var/run/token --password=$(DB_PASSWORD)",
		"GOOGLE_APPLICATION_CREDENTIALS=/var/secrets/key.json",
		"token= next=1",
		"secret: db-users # made by hand\npassword: ${PASSWORD}\ntoken: true,\n",
		"reconcile shop/token-service: Operation cannot be fulfilled",
		"password-rotator: connection refused",
		"failed to sync secrets: [Timeout, Forbidden]",
		`clusterroles.rbac.authorization.k8s.io: Forbidden`,
		"Password:&SecretKeySelector{LocalObjectReference:LocalObjectReference{Name:db,},Key:password,Optional:nil,}",
		"https://example.com:8443/a@b",
		"registry.example.com/app@sha256:e74b2ac57963c7f3ba19122a8c31c9f2a0deb3c0c5cac9e5323ccffd0ca198ed",
		"sk-cluster-controller-manager-777f7658b5-mkxq8",
		"key=shop/cart-29e89c9f-85de-40cd-ae43-f5ede61901d5 bypass=yes",
		"-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----",
	} {
		if got := r.Text(s); got != s {
			t.Errorf("Text(%q) = %q", s, got)
		}
	}
}

func redacted(t *testing.T, r *Redactor, doc string) string {
	t.Helper()
	var o map[string]any
	if err := json.Unmarshal([]byte(doc), &o); err != nil {
		t.Fatal(err)
	}
	r.Object(o)
	out, err := json.Marshal(o)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestObjectHidesCredentials(t *testing.T) {
	r := Random()
	for _, doc := range []string{
		`{"kind":"Secret","data":{"a":"@"},"stringData":{"b":"@"}}`,
		`{"kind":"Secret","metadata":{"annotations":{"copy":"{\"stringData\":{\"k\":\"@\"}}","example.com/applied":"@"}}}`,
		`{"kind":"PartialObjectMetadata","metadata":{"annotations":{"x":"{\"data\":{\"k\":\"@\"},\"kind\":\"Secret\"}"}}}`,
		`{"kind":"List","items":[{"kind":"Secret","data":{"a":"@"}}]}`,
		`{"spec":{"manifest":"kind: Secret\ndata:\n  k: @"}}`,
		`{"env":[{"name":"DB_PASS","value":"@"},{"name":"URL","value":"amqp://u:@@mq"}]}`,
		`{"args":["--api-key","@","--v=2"]}`,
		`{"metadata":{"annotations":{"last-applied":"{\"data\":{\"app.yaml\":\"passwords:\\n  admin: @\\n\"}}\n"}}}`,
		`{"spec":{"adminPassword":"@","tlsSecret":"@","tokens":["@"]}}`,
	} {
		got := redacted(t, r, strings.ReplaceAll(strings.ReplaceAll(doc, "@", secret), secret+secret, secret+"@"))
		if strings.Contains(got, secret) {
			t.Errorf("got %s", got)
		}
		if again := redacted(t, r, got); again != got {
			t.Errorf("got %s, then %s", got, again)
		}
	}
}

func TestObjectLeavesReferences(t *testing.T) {
	const doc = `{"kind":"Pod","metadata":{"annotations":{"checksum/secret":"e74b2ac57963c7f3ba19122a8c31c9f2","rotate-token":"2026-01-02T03:04:05Z"},` +
		`"managedFields":[{"manager":"token=x"}],"name":"db-password"},"spec":{"automountServiceAccountToken":true,` +
		`"env":[{"name":"DB_PASSWORD","valueFrom":{"secretKeyRef":{"key":"password","name":"db"}}}],"existingSecret":"db-2",` +
		`"imagePullSecrets":[{"name":"pull"}],"topologyKey":"kubernetes.io/hostname","volumes":[{"secret":{"secretName":"tls"}}]}}`
	if got := redacted(t, Random(), doc); got != doc {
		t.Errorf("got %s", got)
	}
}

func TestHashesDependOnKeyAndValueAlone(t *testing.T) {
	a, same, other := New([]byte("a")), New([]byte("a")), New([]byte("b"))
	if a.hide("x") != same.hide("x") || a.Sum64([]byte("x")) != same.Sum64([]byte("x")) {
		t.Error("one key gave two hashes")
	}
	if a.hide("x") == other.hide("x") || a.Sum64([]byte("x")) == other.Sum64([]byte("x")) {
		t.Error("two keys gave one hash")
	}
	if a.hide("x") == a.hide("y") || a.Sum64([]byte("x")) == a.Sum64([]byte("y")) {
		t.Error("two values gave one hash")
	}
}

func FuzzText(f *testing.F) {
	for _, s := range slices.Concat(leaks, hidden, files) {
		f.Add(s)
	}
	r := Random()
	f.Fuzz(func(t *testing.T, s string) {
		once := r.Text(s)
		if twice := r.Text(once); twice != once {
			t.Errorf("Text(%q) = %q, then %q", s, once, twice)
		}
	})
}

func BenchmarkText(b *testing.B) {
	r, s := Random(), strings.Repeat(`Operation cannot be fulfilled on widgets.example.com "cart": the object has been modified; `, 10)
	b.SetBytes(int64(len(s)))
	for b.Loop() {
		r.Text(s)
	}
}
