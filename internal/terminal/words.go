package terminal

import (
	"regexp"
	"strings"
	"unicode"
)

// promptWords splits text at spaces, except inside a double quote that opens a word or follows its @.
// Prose has stray quotes, so a quote ends with its line. The last word is "" if the text ends in a space.
func promptWords(text string) (words []string) {
	start := 0
	quoted := false
	for i, r := range text {
		switch {
		case r == '"':
			quoted = !quoted && (i == start || text[start:i] == "@")
		case r == '\n', !quoted && (r == ' ' || r == '\t'):
			words = append(words, text[start:i])
			start = i + 1
			quoted = false
		}
	}
	return append(words, text[start:])
}

// unquote returns the path that one of promptWords stands for.
func unquote(word string) string {
	if strings.HasPrefix(word, `"`) {
		return strings.Replace(word, `"`, "", 2)
	}
	return word
}

// quote is the reverse of unquote.
func quote(path string) string {
	if strings.ContainsFunc(path, unicode.IsSpace) {
		return `"` + path + `"`
	}
	return path
}

// shellWords splits what a terminal types for dropped files: paths in quotes, or with backslashes.
func shellWords(text string) (words []string) {
	const quoting = `(?s)\\(.)|'([^']*)'|"([^"]*)"` // an escaped character, or text in either kind of quotes
	quotedPart := regexp.MustCompile(quoting)
	for _, word := range regexp.MustCompile(`(`+quoting+`|\S)+`).FindAllString(text, -1) {
		words = append(words, quotedPart.ReplaceAllString(word, "$1$2$3"))
	}
	return words
}
