package secret

import (
	"bytes"
	"iter"
	"strings"
	"sync"
)

// A kind is how strongly a name suggests that its value is a secret.
type kind uint8

const (
	unrelated kind = iota
	key            // code uses such names for much else, so the value must look issued
	password       // any value that is not code or a placeholder counts
)

// endings are the words that make a name look secret, without case or separators. The first that
// matches decides. A leading "_" means that the ending must be a word of its own.
var endings = [...]ending{
	{"cachekey publickey sortkey primarykey partitionkey hotkey monkey", unrelated},
	{"password passwd passphrase passcode secret _pwd _pw _psk sshpass dbpass rootpw bindpw storepass keypass requirepass masterauth", password},
	{"apikey secretkey accesskey privatekey accountkey masterkey apitoken authtoken accesstoken refreshtoken privatetoken", password},
	{"key keys token secrets _pass _pat auth authorization authentication credential credentials _creds", key},
	{"cookie cookies signature _sig _salt jwt webhook", key},
}

// IsName reports whether a variable, header or flag of that name is likely to hold a secret. Any of
// its words counts, as in API_KEY_PROD, unless the last only describes a secret, as in API_KEY_FILE.
func IsName(name string) bool { return kindOf(name) != unrelated }

func kindOf(name string) kind {
	var buffer [64]byte
	letters := buffer[:0]
	found := unrelated
	last := ""
	for word := range nameWords(name[max(0, len(name)-len(buffer)):]) {
		for i := range len(word) {
			letters = append(letters, word[i]|0x20)
		}
		last = word
		if ending := kindOfEnding(letters, len(word)); ending != unrelated {
			found = ending
		} else if found == password && hasLower(name) {
			found = key // passwordLabel is no password, but DB_PASSWORD_PROD is
		}
	}
	if found == unrelated {
		return unrelated
	}
	isWebhook := bytes.Contains(letters, []byte("webhook")) // whoever has its URL can post
	if name == "PWD" || describesSecret(strings.ToLower(last)) && !isWebhook {
		return unrelated
	}
	return found
}

// kindOfEnding looks up the end of letters, which are a name's letters so far in lower case.
func kindOfEnding(letters []byte, lastWordLength int) kind {
	if len(letters) < 2 {
		return unrelated
	}
	for _, ending := range endingsByLastLetters()[lastLetters(letters)] {
		text, isWord := strings.CutPrefix(ending.text, "_")
		if bytes.HasSuffix(letters, []byte(text)) && (!isWord || len(text) == lastWordLength) {
			return ending.kind
		}
	}
	return unrelated
}

type ending struct {
	text string
	kind kind
}

// endingsByLastLetters is an index of endings. --redact looks up every word of a session in it.
var endingsByLastLetters = sync.OnceValue(func() *[256][]ending {
	index := new([256][]ending)
	for _, group := range endings {
		for text := range strings.FieldsSeq(group.text) {
			at := lastLetters([]byte(text))
			index[at] = append(index[at], ending{text, group.kind})
		}
	}
	return index
})

// lastLetters hashes the last two letters of a word.
func lastLetters(word []byte) byte { return 26*word[len(word)-2] + word[len(word)-1] }

func describesSecret(word string) bool {
	switch word {
	case "file", "path", "dir", "sock", "url", "uri", "endpoint", "host", "domain", "name", "user", "username",
		"type", "method", "mode", "provider", "length", "stdin", "arn":
		return true
	}
	return false
}

// nameWords yields the runs of letters in a name, split at camel case too.
func nameWords(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for end := 0; end <= len(name); end++ {
			isSeparator := end == len(name) || !isLetter(name[end])
			if !isSeparator && (end == start || isLower(name[end]) || !isLower(name[end-1])) {
				continue
			}
			if end > start && !yield(name[start:end]) {
				return
			}
			start = end
			if isSeparator {
				start++
			}
		}
	}
}

// issuedLength is the length from which even plain words are unlikely to be a dummy key.
const issuedLength = 16

// isCredential reports whether a value that is used as a key or password is worth masking. A plain
// word, a short name, a number and a path are not.
func isCredential(value string) bool {
	isNumber := strings.Trim(value, digits) == ""
	isUnusual := len(value) >= issuedLength || hasDigit(value)
	return looksIssued(value) || len(value) >= minLength && isUnusual && !isNumber && !isPath(value) && !isPlaceholder(value)
}

// isPassphrase reports whether a variable holds a password of plain words that is too long to be a dummy.
// A variable such as DB_SECRET does not count, because it often has only the name of a secret.
func isPassphrase(name, value string) bool {
	lastWord := strings.ToLower(name[strings.LastIndexByte(name, '_')+1:])
	isPassword := IsName(lastWord) && (strings.Contains(lastWord, "pass") || lastWord == "pwd")
	return isPassword && len(value) >= issuedLength && isCredential(value)
}

// looksIssued reports whether a program seems to have generated value. Words that a person chose,
// such as "postgres" or "build-linux-amd64-v2", do not look issued, nor does a number or a path.
func looksIssued(value string) bool {
	if len(value) < minLength || isPath(value) || isPlaceholder(value) {
		return false
	}
	hasSymbols := strings.ContainsAny(value, "!#$%&*+?@^~") && hasDigit(value) && !strings.ContainsAny(value, " /")
	return hasSymbols || hasRandomPart(value)
}

func hasRandomPart(value string) bool { return randomBytes(value, 0, len(value)) >= 6 }

// randomBytes counts the bytes of value[from:to] that belong to a random run of letters and digits.
func randomBytes(value string, from, to int) (count int) {
	for start := 0; start < to; start++ {
		end := start + prefixLength(value[start:], isAlphanumeric)
		isJWTHeader := start == 0 && strings.HasPrefix(value, "eyJ") && strings.HasPrefix(value[end:], ".") // many share one
		if end > from && !isJWTHeader && isRandom(value[start:end]) {
			count += min(end, to) - max(start, from)
		}
		start = end
	}
	return count
}

// isRandom reports whether a run of letters and digits is neither a number nor a word or a name in
// camel case, which may end in a few digits.
func isRandom(run string) bool {
	const longestNumber = 19
	letters := strings.TrimRight(run, digits)
	if letters == "" {
		return len(run) > longestNumber
	}
	if len(run)-len(letters) > 4 || hasDigit(letters) {
		return true
	}
	words := 0
	for word := range nameWords(letters) {
		if len(word) >= issuedLength {
			return true
		}
		words++
	}
	return words > 1+len(letters)/5
}

// isPath tells a file's name from a base64 key that happens to start with a slash.
func isPath(value string) bool {
	rest, rooted := strings.CutPrefix(strings.TrimLeft(value, ".~"), "/")
	folder, _, _ := strings.Cut(rest, "/")
	return rooted && !hasRandomPart(folder) && !strings.ContainsAny(rest, "+=")
}

// isPlaceholder reports whether value only stands for a secret, as $NAME, <name>, {{name}} and **** do.
func isPlaceholder(value string) bool {
	name, isVariable := strings.CutPrefix(value, "$")
	if isVariable && prefixLength(name, isWordByte) == len(name) && randomBytes(name, 0, len(name)) == 0 {
		return true
	}
	for _, pair := range [...][2]string{{"$(", ""}, {"{{", ""}, {"{", "}"}, {"<", ">"}, {"%", "%"}, {"%(", ""}, {"your", ""}, {"YOUR", ""}, {"", "..."}} {
		if strings.HasPrefix(value, pair[0]) && strings.HasSuffix(value, pair[1]) {
			return true
		}
	}
	isFiller := !strings.ContainsFunc(strings.Trim(value, "xX%s"), func(r rune) bool { return r > 0x7f || isAlphanumeric(byte(r)) })
	return isFiller || strings.HasPrefix(value, Mask) || strings.Contains(value, "${")
}

const digits = "0123456789"

func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool       { return isLower(c) || 'A' <= c && c <= 'Z' }
func isAlphanumeric(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' }
func isWordByte(c byte) bool     { return isAlphanumeric(c) || c == '_' || c == '-' }
func hasDigit(text string) bool  { return strings.ContainsAny(text, digits) }
func hasLower(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return 'a' <= r && r <= 'z' })
}

// prefixLength counts the leading bytes of text that are in a class.
func prefixLength(text string, in func(byte) bool) int {
	n := 0
	for n < len(text) && in(text[n]) {
		n++
	}
	return n
}
