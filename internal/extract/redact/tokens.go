package redact

import (
	"encoding/base64"
	"strings"
)

// prefixes start the tokens of common services, by their first byte.
var prefixes = func() (table [256][]string) {
	for _, p := range []string{
		"eyJ", "AKIA", "ASIA", "AIza", "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "glsa_",
		"xoxb-", "xoxp-", "xoxa-", "xapp-", "sk-", "sk_live_", "sk_test_", "rk_live_", "hvs.", "npm_", "dckr_pat_",
		"sha256~", "ya29.", "SG.", "AGE-SECRET-KEY-",
	} {
		table[p[0]] = append(table[p[0]], p)
	}
	return table
}()

// wellKnown finds a credential that shows by its own shape, in the word at s[i:].
func wellKnown(s string, i int) span {
	rest := s[i:]
	for _, p := range prefixes[s[i]] {
		if !strings.HasPrefix(rest, p) {
			continue
		}
		// Names of objects have no capitals, so none is mistaken for a token.
		word := tokenAt(rest[:min(len(rest), maxKey)])
		if len(word) >= 20 && (strings.ContainsFunc(word, isUpper) || strings.Contains(p, "_") || looksRandom(word[len(p):])) {
			return span{i, i + len(tokenAt(rest))}
		}
	}
	switch s[i] {
	case '-':
		if strings.HasPrefix(rest, "-----BEGIN ") {
			return privateKey(s, i)
		}
		return flagValue(s, i)
	case 'L':
		if strings.HasPrefix(rest, "LS0tLS1CRUdJTi") && len(rest) >= 48 {
			head, _ := base64.StdEncoding.DecodeString(rest[:48])
			if strings.Contains(string(head), "PRIVATE") {
				return span{i, i + len(tokenAt(rest))}
			}
		}
	case 'B', 'b':
		for _, scheme := range []string{"Bearer ", "bearer ", "Basic "} {
			if after, ok := strings.CutPrefix(rest, scheme); ok {
				if word := tokenAt(after); len(word) >= 16 || len(word) >= 8 && strings.ContainsAny(word, "0123456789=") {
					return span{i + len(scheme), i + len(scheme) + len(word)}
				}
			}
		}
	case 'h':
		const hook = "hooks.slack.com/services/"
		if after, ok := strings.CutPrefix(rest, hook); ok {
			return span{i + len(hook), i + len(hook) + len(tokenAt(after))}
		}
	}
	return span{}
}

func tokenAt(s string) string {
	if startsWithToken(s) {
		return s[:tokenLen]
	}
	end := 0
	for end < len(s) && (isWord(s[end]) || strings.IndexByte("+/=~", s[end]) >= 0) {
		end++
	}
	return strings.TrimRight(s[:end], ".")
}

func privateKey(s string, i int) span {
	rest := s[i:]
	if !strings.Contains(rest[:min(len(rest), 40)], "PRIVATE KEY") {
		return span{}
	}
	if _, tail, ok := strings.Cut(rest, "-----END "); ok {
		if _, tail, ok = strings.Cut(tail, "-----"); ok {
			return span{i, len(s) - len(tail)}
		}
	}
	return span{i, len(s)}
}

// flagValue finds the value in `--password VALUE` and `"--password","VALUE"`.
func flagValue(s string, i int) span {
	end := i
	for end < len(s) && isWord(s[end]) {
		end++
	}
	g := hintOf(s[i:end]).grade
	if g == plain {
		return span{}
	}
	// The value follows a space, or is the next item of a list, or is on the next line.
	rest := s[end:min(len(s), end+maxKey)]
	gap := rest[:len(rest)-len(strings.TrimLeft(rest, betweenFields))]
	next := end + len(gap)
	if strings.Contains(gap, "\n") && strings.HasPrefix(s[next:], "- ") {
		next += 2
		gap += "- "
	}
	from := strings.LastIndexAny(gap, " ,")
	if from < 0 || next == len(s) || s[next] == '-' || s[next] == '=' || gap[0] == ',' || gap[0] == '"' && !strings.Contains(gap, ",") {
		return span{}
	}
	v, _ := valueAt(s, end+from+1)
	nextField := gap != " " && strings.HasPrefix(strings.TrimLeft(s[next+len(wordAt(s[next:])):], `"\`), ":")
	if nextField || !g.hides(s[v.start:v.end]) {
		return span{}
	}
	return v
}
