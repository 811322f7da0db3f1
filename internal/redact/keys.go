package redact

import (
	"strings"
	"time"
)

// grade is how strongly a key's name suggests that its value is a credential.
type grade int

const (
	plain grade = iota
	// ifRandom keys, such as topologyKey, mostly hold something else.
	ifRandom
	// unlessName keys, such as tlsSecret, often hold the name of a Secret.
	unlessName
	// unlessPath keys, such as GOOGLE_APPLICATION_CREDENTIALS, may name a file.
	unlessPath
	always
)

// endings are matched against a key without its case and separators, in this order.
var endings = []struct {
	suffix string
	grade  grade
}{
	{"password", always},
	{"passwords", always},
	{"passwd", always},
	{"passphrase", always},
	{"clientsecret", always},
	{"sharedsecret", always},
	{"apisecret", always},
	{"appsecret", always},
	{"apikey", unlessPath},
	{"apikeys", unlessPath},
	{"accesskey", unlessPath},
	{"accountkey", unlessPath},
	{"privatekey", unlessPath},
	{"encryptionkey", unlessPath},
	{"signingkey", unlessPath},
	{"licensekey", unlessPath},
	{"masterkey", unlessPath},
	{"keydata", unlessPath},
	{"token", unlessPath},
	{"tokens", unlessPath},
	{"authorization", unlessPath},
	{"cookie", unlessPath},
	{"secretkey", unlessName},
	{"secret", unlessName},
	{"credential", unlessName},
	{"credentials", unlessName},
	{"signature", ifRandom},
	{"auth", ifRandom},
	{"key", ifRandom},
}

// gradeOf runs on every key of every event, so it does not allocate.
func gradeOf(key string) grade {
	if len(key) < 3 || !strings.ContainsRune("dsetyanlhg", rune(key[len(key)-1]|0x20)) {
		return plain
	}
	for _, e := range endings {
		if !endsIn(key, e.suffix) {
			continue
		}
		if strings.Contains(key, "checksum") {
			return plain
		}
		if e.grade == unlessName && !strings.ContainsFunc(key, isLower) {
			return unlessPath // A variable such as JWT_SECRET holds the thing itself.
		}
		return e.grade
	}
	switch {
	case lastWord(key, "pass"), lastWord(key, "pwd"):
		return unlessPath
	case lastWord(key, "sig"):
		return ifRandom
	}
	return plain
}

func endsIn(key, suffix string) bool {
	i := len(key) - 1
	for j := len(suffix) - 1; j >= 0; j-- {
		for i >= 0 && (key[i] == '_' || key[i] == '-' || key[i] == '.') {
			i--
		}
		if i < 0 || key[i]|0x20 != suffix[j] {
			return false
		}
		i--
	}
	return true
}

// lastWord tells DB_PASS and dbPass from bypass.
func lastWord(key, word string) bool {
	i := len(key) - len(word)
	if i < 0 || !strings.EqualFold(key[i:], word) {
		return false
	}
	return i == 0 || !isAlnum(key[i-1]) || isUpper(rune(key[i])) && isLower(rune(key[i-1]))
}

// hides reports whether a value under a key of this grade must go.
func (g grade) hides(value string) bool {
	if g == plain || harmless(value) {
		return false
	}
	switch g {
	case ifRandom:
		return looksRandom(value)
	case unlessName:
		return !looksLikeName(value) && !looksLikePath(value)
	case unlessPath:
		return !looksLikePath(value)
	}
	return true
}

func harmless(value string) bool {
	switch value {
	case "", "true", "false", "null", "nil", "<nil>", "|", "|-", ">", ">-":
		return true
	}
	if IsToken(value) || strings.HasPrefix(value, "$(") && strings.HasSuffix(value, ")") || strings.HasPrefix(value, "${") && strings.HasSuffix(value, "}") {
		return true
	}
	_, err := time.Parse(time.RFC3339, value)
	return err == nil
}

// looksRandom accepts long runs of base64 or hexadecimal digits.
func looksRandom(s string) bool {
	if len(s) < 20 || strings.ContainsAny(s, " .") || !strings.ContainsFunc(s, isDigit) {
		return false
	}
	return strings.ContainsFunc(s, isUpper) && strings.ContainsFunc(s, isLower) || !strings.ContainsAny(s, "-_/")
}

func looksLikeName(s string) bool {
	return strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-./") == "" && !looksRandom(s)
}

func looksLikePath(s string) bool {
	return strings.HasPrefix(s, "/") && !strings.ContainsAny(s, "+= ") && !looksRandom(s)
}

func isLower(c rune) bool { return 'a' <= c && c <= 'z' }
func isUpper(c rune) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c rune) bool { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool { return isLower(rune(c|0x20)) || isDigit(rune(c)) }
func isWord(c byte) bool  { return isAlnum(c) || c == '_' || c == '-' || c == '.' }
