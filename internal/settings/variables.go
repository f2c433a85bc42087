package settings

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"tau/internal/sys/proc"
)

const (
	commandTimeout   = 10 * time.Second
	maxCommandOutput = 64 << 10
)

// IsCommand reports whether [Variables.Resolve] would run value as a command.
func IsCommand(value string) bool { return strings.HasPrefix(value, "!") }

// Variables looks up the environment variables that a configuration file refers to, like [os.LookupEnv].
//
// Every method fills in ${NAME}, ${env:NAME}, and the shell's forms ${NAME-word}, ${NAME=word},
// ${NAME+word} and ${NAME?word}. With a colon before the sign, an empty variable counts as unset.
// A variable's value is inserted as it is: it is never expanded again or run.
type Variables func(name string) (value string, isSet bool)

// A fieldKind selects the rules for expanding a field.
type fieldKind int

const (
	plainField   fieldKind = iota // an unset ${NAME} is an error
	commandField                  // an unset ${NAME} stays as written
	valueField                    // $NAME, $$ and $! also count, and an empty variable is an error
)

// Expand fills in the variables of an address or a path. An unset variable is an error.
func (v Variables) Expand(text string) (string, error) { return v.expand(text, plainField) }

// ExpandArgument fills in the variables of one word of a command line. An unset ${NAME} stays as
// written, because the command may be a shell that sets it.
func (v Variables) ExpandArgument(text string) (string, error) { return v.expand(text, commandField) }

// Resolve returns the value of a key, a header or a server's variable. "!command" stands for the
// trimmed output of that shell command. Any other value may also use $NAME, and write $$ for $ and
// $! for !. An error never quotes the value, which may be a secret.
func (v Variables) Resolve(ctx context.Context, value string) (string, error) {
	if IsCommand(value) {
		return commandOutput(ctx, value[1:])
	}
	return v.expand(value, valueField)
}

// ResolveValue is [Variables.Resolve] for an environment in which empty means unset.
func ResolveValue(ctx context.Context, value string, getenv func(string) string) (string, error) {
	lookup := func(name string) (string, bool) { return getenv(name), getenv(name) != "" }
	return Variables(lookup).Resolve(ctx, value)
}

func (v Variables) expand(text string, kind fieldKind) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		r, rest, isReference := cutReference(after, kind)
		switch {
		case isReference:
			value, err := v.valueOf(r, kind)
			if err != nil {
				return "", err
			}
			out.WriteString(value)
			text = rest
		case kind == valueField && (strings.HasPrefix(after, "$") || strings.HasPrefix(after, "!")):
			out.WriteByte(after[0])
			text = after[1:]
		default:
			out.WriteByte('$')
			text = after
		}
	}
}

func (v Variables) valueOf(r reference, kind fieldKind) (string, error) {
	value, isSet := v(r.name)
	if value == "" && (r.hasColon || r.sign == 0 && kind == valueField) {
		isSet = false
	}
	switch {
	case r.sign == 0 && kind == commandField && !isSet:
		return "$" + r.written, nil
	case r.sign == '+' && !isSet:
		return "", nil
	case r.sign == '+', !isSet && (r.sign == '-' || r.sign == '='):
		return v.expand(r.word, kind)
	case !isSet && r.word != "":
		return "", fmt.Errorf("the environment variable %s is not set: %s", r.name, r.word)
	case !isSet:
		return "", fmt.Errorf("the environment variable %s is not set", r.name)
	}
	return value, nil
}

// A reference is one use of a variable, such as ${NAME} or ${NAME:-word}.
type reference struct {
	written  string // the braces and what is between them
	name     string
	hasColon bool
	sign     byte // 0 if there is only a name
	word     string
}

// maxReference bounds the search for a closing brace, and so the depth of nesting.
const maxReference = 4096

// cutReference parses the reference at the start of text, which is what follows a $.
func cutReference(text string, kind fieldKind) (r reference, rest string, ok bool) {
	if !strings.HasPrefix(text, "{") {
		r.name, rest = cutName(text)
		return r, rest, r.name != "" && kind == valueField
	}
	end := closingBrace(text[:min(len(text), maxReference)])
	if end < 0 {
		return r, "", false
	}
	r.written = text[:end+1]
	name, operation := cutName(strings.TrimPrefix(text[1:end], "env:")) // VS Code writes ${env:NAME}
	if name == "" {
		name, operation = cutName(text[1:end])
	}
	r.name = name
	if operation != "" {
		operation, r.hasColon = strings.CutPrefix(operation, ":")
		if operation == "" || !strings.Contains("-=+?", operation[:1]) {
			return r, "", false
		}
		r.sign = operation[0]
		r.word = operation[1:]
	}
	return r, text[end+1:], name != ""
}

// cutName takes a variable's name off the start of text. The name is "" if there is none.
func cutName(text string) (name, rest string) {
	rest = strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	})
	if len(rest) == len(text) || text[0] <= '9' {
		return "", text
	}
	return text[:len(text)-len(rest)], rest
}

// closingBrace returns the place of the brace that closes the first, or -1.
func closingBrace(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

// commandOutput runs a "!command" value, with a limit on its time and output.
func commandOutput(parent context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeout(parent, commandTimeout)
	defer cancel()
	var out boundedBuffer
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Stdout = &out
	// A secret manager may leave a daemon behind that holds the pipe open.
	cmd.WaitDelay = 100 * time.Millisecond
	child, err := proc.Start(cmd)
	if err != nil {
		return "", fmt.Errorf("its command failed: %w", err)
	}
	stop := context.AfterFunc(ctx, child.Kill)
	err = child.Wait()
	stop()
	text := strings.TrimSpace(string(out))
	switch {
	case parent.Err() != nil:
		return "", parent.Err()
	case ctx.Err() != nil:
		return "", fmt.Errorf("its command did not finish in %v", commandTimeout)
	case len(out) > maxCommandOutput:
		return "", fmt.Errorf("its command printed more than %d KiB", maxCommandOutput>>10)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("its command failed: %w", err)
	case text == "":
		return "", errors.New("its command printed nothing")
	}
	return text, nil
}

// A boundedBuffer fails once it holds more than [maxCommandOutput].
type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	if len(*b) > maxCommandOutput {
		return 0, bytes.ErrTooLarge
	}
	return len(p), nil
}
