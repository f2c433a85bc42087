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

// maxExpansion is the size of the largest command, so of any prompt typed in full.
const maxExpansion = 16 << 20

// A template is a Markdown file that a slash command stands for.
type template struct {
	Command
	body string
}

func (c Config) loadTemplates() []template {
	k := kind{
		noun:     "prompt template",
		folder:   "prompts",
		flagged:  c.PromptTemplates,
		disabled: c.NoPromptTemplates,
		listed:   c.Settings.Prompts,
	}
	return discover(c, k, findTemplates, c.loadTemplate)
}

// findTemplates goes below the top only of a folder that the settings list.
func findTemplates(r root, _ string, files, folders []string) (load, search []string) {
	if r.source == "local" {
		return files, folders
	}
	return files, nil
}

func (c Config) loadTemplate(info SourceInfo) (template, string, error) {
	fields, body, err := c.readDocument(info.Path)
	if err != nil {
		return template{}, "", err
	}
	firstLine, _, _ := strings.Cut(body, "\n")
	command := Command{
		Name:        commandName(strings.TrimSuffix(filepath.Base(info.Path), ".md")),
		Description: cmp.Or(fields["description"], shorten(firstLine, 60)),
		Source:      "prompt",
		SourceInfo:  info,
	}
	return template{command, body}, command.Name, nil
}

// placeholder matches $1, $@ and $ARGUMENTS; the same in ${...:-default}; and
// ${@:start} or ${@:start:count}.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$(\d+|@|ARGUMENTS)|\$\{(\d+|@|ARGUMENTS):-([^}]*)\}|\$\{@:(\d+)(?::(\d+))?\}`)
})

// expand fills in the placeholders in one pass, so arguments stay as typed.
func (t template) expand(arguments string) (string, error) {
	args := splitArguments(arguments)
	size := len(t.body)
	text := placeholder().ReplaceAllStringFunc(t.body, func(found string) string {
		if size > maxExpansion {
			return ""
		}
		value := substitute(placeholder().FindStringSubmatch(found), args)
		size += len(value)
		return value
	})
	if size > maxExpansion {
		return "", fmt.Errorf("/%s expands to more than the limit of %d MiB", t.Name, maxExpansion>>20)
	}
	return text, nil
}

func substitute(groups, args []string) string {
	which, fallback, start, count := groups[1]+groups[2], groups[3], groups[4], groups[5]
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // out of range gives the largest int
		return n
	}
	switch {
	case start != "":
		args = args[min(max(number(start), 1)-1, len(args)):]
		if count != "" {
			args = args[:min(number(count), len(args))]
		}
	case which != "@" && which != "ARGUMENTS":
		n := number(which)
		if n < 1 || n > len(args) {
			return fallback
		}
		args = args[n-1 : n]
	}
	return cmp.Or(strings.Join(args, " "), fallback)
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
