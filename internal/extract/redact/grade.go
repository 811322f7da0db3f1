package redact

import (
	"strings"
	"time"
)

// grade is how strongly a key's name suggests that its value is a credential.
type grade uint8

const (
	plain grade = iota
	// ifRandom keys, such as topologyKey, mostly hold something else.
	ifRandom
	// unlessName keys, such as tlsSecret, often hold the name of a Secret.
	unlessName
	// unlessLongName keys lie in a map such as secrets, where db-users is a name and hunter2 is not.
	unlessLongName
	// unlessPath keys, such as GOOGLE_APPLICATION_CREDENTIALS, may name a file.
	unlessPath
	// likely keys, such as PASSWORD_ADMIN, may name a file too, but their numbers go.
	likely
	always
)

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
	case unlessLongName:
		return (!looksLikeName(value) || !strings.ContainsAny(value, "-./")) && !looksLikePath(value)
	case unlessPath, likely:
		return !looksLikePath(value)
	}
	return true
}

func harmless(value string) bool {
	switch value {
	case "", "true", "false", "null", "nil", "<nil>", "|", "|-", ">", ">-", "True", "False":
		return true
	}
	podVariable := strings.HasPrefix(value, "$(") && strings.HasSuffix(value, ")")
	shellVariable := strings.HasPrefix(value, "${") && strings.HasSuffix(value, "}")
	if IsToken(value) || podVariable || shellVariable {
		return true
	}
	if len(value) < len("2006-01-02T15:04:05Z") || value[10] != 'T' { // A failed Parse allocates.
		return false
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
