package prompt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// maxExpansion is the size limit of an RPC command, and so of a prompt that is typed out in full.
const maxExpansion = 16 << 20

func (c Config) loadTemplates() []document {
	return c.discover(documentKind{
		noun: "prompt template", folder: "prompts", pick: findTemplates, load: loadTemplate,
		fromFlags: c.PromptTemplates, disabled: c.NoPromptTemplates, fromSettings: c.Settings.Prompts,
	})
}

// findTemplates searches subfolders only if the root is listed in the settings.
func findTemplates(root Origin, _ string, files, folders []string) (load, search []string) {
	if root.Source == "local" {
		return files, folders
	}
	return files, nil
}

func loadTemplate(origin Origin, fields map[string]string, body string) (document, error) {
	firstLine, _, _ := strings.Cut(body, "\n")
	command := Command{
		Name:        commandName(strings.TrimSuffix(filepath.Base(origin.Path), ".md")),
		Description: cmp.Or(fields["description"], shorten(firstLine, 60)),
		Source:      "prompt",
		Origin:      origin,
	}
	return document{Command: command, body: body}, nil
}

// placeholder matches $1, $@, $ARGUMENTS and $RAW_ARGUMENTS, the same names in ${...:-default}, and
// ${@:start} or ${@:start:count}. It matches a whole amount of money, such as $1.50 or $1,000, so that
// its first digit is not mistaken for a placeholder.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	const name = `\d+(?:\.\d\d\b|,\d\d\d\b)?|@|ARGUMENTS|RAW_ARGUMENTS`
	return regexp.MustCompile(`\$(` + name + `)|\$\{(` + name + `):-([^}]*)\}|\$\{@:(\d+)(?::(\d+))?\}`)
})

// maxPosition is the highest numbered placeholder. A larger number, such as $250, is taken for a
// price.
const maxPosition = 99

// expand fills in the placeholders in one pass, so that a $ inside an argument is left alone. If the
// template has no placeholder, the arguments are appended to it.
func (t document) expand(typed string) (string, error) {
	args := splitArguments(typed)
	size := len(t.body)
	hasPlaceholder := false
	text := placeholder().ReplaceAllStringFunc(t.body, func(found string) string {
		if size > maxExpansion {
			return ""
		}
		value, ok := substitute(placeholder().FindStringSubmatch(found), typed, args)
		if !ok {
			return found
		}
		hasPlaceholder = true
		size += len(value)
		return value
	})
	if !hasPlaceholder && typed != "" {
		text = strings.TrimLeft(text+"\n\n", "\n") + typed
		size = len(text)
	}
	switch {
	case size > maxExpansion:
		return "", fmt.Errorf("/%s expands to more than the limit of %d MiB", t.Name, maxExpansion>>20)
	case isBlank(text):
		return "", fmt.Errorf("/%s expands to nothing; see %s", t.Name, t.Origin.Path)
	}
	return text, nil
}

// substitute returns the value for a match of [placeholder]. ok is false if the match is a price.
func substitute(groups []string, typed string, args []string) (value string, ok bool) {
	name := groups[1] + groups[2]
	fallback := groups[3]
	switch name {
	case "":
		return strings.Join(argumentRange(args, groups[4], groups[5]), " "), true
	case "@", "ARGUMENTS":
		return cmp.Or(strings.Join(args, " "), fallback), true
	case "RAW_ARGUMENTS":
		return cmp.Or(typed, fallback), true
	}
	position, err := strconv.Atoi(name)
	if err != nil || name[0] == '0' || position > maxPosition {
		return "", false
	}
	if position > len(args) {
		return fallback, true
	}
	return cmp.Or(args[position-1], fallback), true
}

// argumentRange implements ${@:start:count}. An empty count means all remaining arguments.
func argumentRange(args []string, start, count string) []string {
	first, _ := strconv.Atoi(start)
	args = args[min(max(first, 1)-1, len(args)):]
	if count == "" {
		return args
	}
	most, _ := strconv.Atoi(count)
	return args[:min(most, len(args))]
}

// splitArguments splits at spaces. A quote counts only at the start of an
// argument and only if it is closed, so "doesn't" is a plain word.
func splitArguments(text string) []string {
	var args []string
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		if text == "" {
			return args
		}
		quoted, rest := cutQuoted(text)
		word, rest := cutWord(rest)
		args = append(args, quoted+word)
		text = rest
	}
}

// cutWord splits text before its first space of any kind.
func cutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

// cutQuoted takes a closed quotation off the start of text, if there is one. In
// it, a backslash escapes only the quote.
func cutQuoted(text string) (quoted, rest string) {
	if text[0] != '"' && text[0] != '\'' {
		return "", text
	}
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] && text[i-1] != '\\' {
			return strings.ReplaceAll(text[1:i], `\`+text[:1], text[:1]), text[i+1:]
		}
	}
	return "", text
}
