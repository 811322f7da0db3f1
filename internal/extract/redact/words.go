package redact

import "strings"

// term is a word that tells of a credential. It matches the end of a word, as
// in PGPASSWORD, and across words, as in api_key.
type term struct {
	text string
	// last is the grade of a name that ends in the term, and inner of one that goes on.
	last, inner grade
	// whole terms tell DB_PASS from bypass.
	whole bool
	// section terms also head maps of settings.
	section bool
}

// terms are indexed by their last two letters, and tried in order.
var terms = func() (table [32][32][]term) {
	add := func(t term, texts string) {
		for t.text = range strings.FieldsSeq(texts) {
			slot := &table[t.text[len(t.text)-2]&31][t.text[len(t.text)-1]&31]
			*slot = append(*slot, t)
		}
	}
	add(term{last: always, inner: likely}, `password passwords passwd passphrase passphrases passcode passwordhash
		clientsecret sharedsecret apisecret appsecret secretkeybase requirepass masterauth storepass keypass bindpw rootpw`)
	add(term{last: unlessPath, inner: unlessPath}, `apikey apikeys accesskey accesskeys accountkey privatekey privatekeys
		encryptionkey encryptionkeys signingkey signingkeys licensekey masterkey sharedkey keydata secretid token tokens
		dockerconfigjson`)
	add(term{last: unlessPath, inner: ifRandom, section: true}, "authorization cookie")
	add(term{last: unlessName, inner: unlessName}, "secretkey secret secrets credential credentials creds")
	add(term{last: ifRandom, inner: ifRandom, section: true}, "signature auth key")
	add(term{last: unlessPath, inner: unlessPath, whole: true}, "pwd pw psk")
	add(term{last: unlessPath, inner: ifRandom, whole: true}, "pass")
	add(term{last: ifRandom, inner: plain, whole: true, section: true}, "sig salt")
	return table
}()

// termAt returns the term that ends with the word key[start:end], or nil.
func termAt(key string, start, end int) *term {
	if end-start < 2 {
		return nil
	}
	slot := terms[key[end-2]&31][key[end-1]&31]
	for i := range slot {
		if t := &slot[i]; (!t.whole || len(t.text) == end-start) && endsIn(key[:end], t.text) {
			return t
		}
	}
	return nil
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

// role is what another word says of the credential before it, or above it.
type role uint8

const (
	unknown role = iota
	// content words, as in passwordValue, stand for the credential itself.
	content
	// about words, as in passwordFile, stand for a reference or a setting.
	about
	// label words are about words that can also name the value beside them.
	label
)

const maxWord = 16

var roles = func() map[string]role {
	m := map[string]role{}
	for r, words := range map[role]string{
		content: "value val data content string text plain plaintext cleartext literal raw inline encoded base hex",
		label:   "name path header field property param parameter variable var option setting id",
		about: `ref reference from selector namespace kind group version revision generation uid arn resource
			file filename dir directory folder mount volume location url uri endpoint address domain port region io com
			type mode method policy policies strategy format encoding algorithm encryption authentication provider source store
			class template engine driver backend issuer audience scope role prefix suffix pattern regex username image
			second minute hour day ms ttl time timestamp timeout interval period duration age lifetime validity
			expiration expiry expire expired at date schedule rotation rotated refresh updated
			length len size count limit min max digit symbol iteration replica enabled disabled required optional
			hash checksum digest sha fingerprint condition status state phase reason message error description
			metadata label annotation`,
	} {
		for word := range strings.FieldsSeq(words) {
			m[word] = r
		}
	}
	return m
}()

// roleOf ignores case and a plural's s.
func roleOf(word string) role {
	if word == "" || len(word) > maxWord {
		return unknown
	}
	var lower [maxWord]byte
	for i := range len(word) {
		lower[i] = word[i] | 0x20
	}
	n := len(word)
	r := roles[string(lower[:n])]
	if r == unknown && lower[n-1] == 's' {
		return roles[string(lower[:n-1])]
	}
	return r
}

// nextWord finds the first run of letters in key[i:], split as in adminDBPassword.
func nextWord(key string, i int) (start, end int) {
	for i < len(key) && !isLower(rune(key[i]|0x20)) {
		i++
	}
	start = i
	for i < len(key) && isUpper(rune(key[i])) {
		i++
	}
	if i-start > 1 && i+1 < len(key) && isLower(rune(key[i])) && isLower(rune(key[i+1])) {
		return start, i - 1
	}
	for i < len(key) && isLower(rune(key[i])) {
		i++
	}
	return start, i
}
