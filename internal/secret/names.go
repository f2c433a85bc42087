package secret

import (
	"slices"
	"strings"
)

// A Kind is what a name suggests about its value.
type Kind uint8

const (
	None Kind = iota
	Key       // code uses these words for much else, so only a random value gives it away
	Password
)

// endings is the one list of words that make a name look secret.
var endings = [...]struct {
	text string
	kind Kind
}{
	{"password", Password}, {"passwd", Password}, {"passphrase", Password}, {"secret", Password},
	{"_pass", Password}, {"_pwd", Password},
	{"key", Key}, {"keys", Key}, {"token", Key}, {"secrets", Key}, {"_pat", Key}, {"auth", Key}, {"authorization", Key},
	{"authentication", Key}, {"credential", Key}, {"credentials", Key}, {"cookie", Key}, {"cookies", Key},
	{"signature", Key}, {"jwt", Key},
}

// KindOf judges a name by its last word, which suits names found in code and prose.
func KindOf(name string) Kind {
	for _, ending := range &endings {
		if hasSuffixFold(name, ending.text) {
			return ending.kind
		}
	}
	return None
}

// IsName reports whether an environment variable, header or flag of that name
// is likely to hold a secret. Any of its words counts, as in API_KEY_PROD,
// unless the last says that the value only describes one, as in API_KEY_FILE.
func IsName(name string) bool {
	lastWord := name[strings.LastIndexAny(name, "_-.")+1:]
	if describesSecret(strings.ToLower(lastWord)) {
		return false
	}
	for end := len(name); end > 0; end-- {
		if endsWord(name, end) && KindOf(name[:end]) != None {
			return true
		}
	}
	return false
}

func describesSecret(word string) bool {
	switch word {
	case "file", "path", "dir", "sock", "url", "uri", "endpoint", "host", "domain",
		"name", "user", "username", "type", "method", "mode", "provider":
		return true
	}
	return false
}

// endsWord reports whether a word of name ends at that offset, in snake or camel case.
func endsWord(name string, end int) bool {
	return end == len(name) || !isLetter(name[end]) || isLower(name[end-1]) && !isLower(name[end])
}

func hasSuffixFold(text, suffix string) bool {
	return len(text) >= len(suffix) && strings.EqualFold(text[len(text)-len(suffix):], suffix)
}

// IsWord reports whether value is too short or too ordinary to be masked
// wherever its letters occur. A [Set] masks such a key only where it stands alone.
func IsWord(value string) bool {
	return len(value) < MinLength || len(value) < issuedLength && isPlain(value)
}

// isPlain reports whether value reads as words that a person chose, such as
// "postgres", "llama.cpp" or "My-Project2", and not as random characters.
func isPlain(value string) bool {
	words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("._- ", r) })
	return !slices.ContainsFunc(words, func(word string) bool {
		letters := strings.TrimRight(word, "0123456789")
		return len(word)-len(letters) > 4 || len(letters) >= issuedLength || !isSpelled(letters)
	})
}

// isSpelled reports whether text is all letters, with no more capitals than a name has.
func isSpelled(text string) bool {
	capitals := 0
	for _, c := range []byte(text) {
		if !isLetter(c) {
			return false
		}
		if !isLower(c) {
			capitals++
		}
	}
	return capitals == len(text) || capitals <= 1+len(text)/5
}

// isPath tells a file's name from a base64 key that happens to start with a slash.
func isPath(value string) bool {
	rest, rooted := strings.CutPrefix(strings.TrimLeft(value, ".~"), "/")
	folder, _, _ := strings.Cut(rest, "/")
	return rooted && isPlain(folder) && !strings.ContainsAny(rest, "+=")
}

func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool       { return isLower(c) || 'A' <= c && c <= 'Z' }
func isAlphanumeric(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' }
