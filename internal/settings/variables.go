package settings

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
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

// A reference is ${NAME}, or that with a sign and a word, in which braces may nest. VS Code writes
// ${env:NAME}. The groups are the name, the colon, the sign, and the word.
const (
	namePattern      = `([A-Za-z_]\w*)`
	wordPattern      = `((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)`
	referencePattern = `\$\{(?:env:)?` + namePattern + `(?:(:?)([-=+?])` + wordPattern + `)?\}`
)

func (v Variables) expand(text string, kind fieldKind) (expanded string, err error) {
	if !strings.Contains(text, "$") {
		return text, nil
	}
	pattern := references()
	if kind == valueField {
		pattern = valueReferences()
	}
	expanded = pattern.ReplaceAllStringFunc(text, func(found string) string {
		value, valueErr := v.valueOf(pattern.FindStringSubmatch(found), kind)
		err = cmp.Or(err, valueErr)
		return value
	})
	if err != nil {
		return "", err
	}
	return expanded, nil
}

var (
	references      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(referencePattern) })
	valueReferences = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(referencePattern + `|\$[$!]|\$[A-Za-z_]\w*`)
	})
)

func (v Variables) valueOf(groups []string, kind fieldKind) (string, error) {
	written, colon, sign, word := groups[0], groups[2], groups[3], groups[4]
	if written == "$$" || written == "$!" {
		return written[1:], nil
	}
	name := cmp.Or(groups[1], written[1:])
	value, isSet := v(name)
	if value == "" && (colon != "" || sign == "" && kind == valueField) {
		isSet = false
	}
	switch {
	case sign == "" && kind == commandField && !isSet:
		return written, nil
	case sign == "+" && !isSet:
		return "", nil
	case sign == "+", !isSet && (sign == "-" || sign == "="):
		return v.expand(word, kind)
	case !isSet && word != "":
		return "", fmt.Errorf("the environment variable %s is not set: %s", name, word)
	case !isSet:
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, nil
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
