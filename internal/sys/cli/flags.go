// Package cli is what the three commands share: flags in any position, the layout
// of --help, usage errors, the version, and a quiet end on a closed pipe.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Flags is a [flag.FlagSet] whose flags may stand before, between or after the
// other arguments, up to a "--". Define flags with the embedded methods; their
// usage strings are not shown, because each command has its own help text.
type Flags struct {
	*flag.FlagSet
	aliases map[string]string // alias to name
}

// NewFlags returns an empty set of flags.
func NewFlags() *Flags {
	return &Flags{FlagSet: flag.NewFlagSet("", flag.ContinueOnError), aliases: map[string]string{}}
}

// Alias gives another name, usually a short one, to a flag that is defined already.
func (f *Flags) Alias(alias, name string) {
	f.Var(f.Lookup(name).Value, alias, "")
	f.aliases[alias] = name
}

// OneOf returns a function for [flag.FlagSet.Func] that accepts only these choices.
func OneOf(value *string, choices ...string) func(string) error {
	return func(given string) error {
		if !slices.Contains(choices, given) {
			return errors.New("choose from " + strings.Join(choices, ", "))
		}
		*value = given
		return nil
	}
}

// Given reports whether the flag was on the command line by its name or an alias.
func (f *Flags) Given(name string) (given bool) {
	f.Visit(func(set *flag.Flag) {
		if set.Name == name || f.aliases[set.Name] == name {
			given = true
		}
	})
	return given
}

// Parse sets the flags and returns the other arguments. Its errors are
// [UsageError]s, or [flag.ErrHelp] for -h and --help.
func (f *Flags) Parse(args []string) (operands []string, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			return append(operands, args...), nil
		case !isFlag(arg):
			operands = append(operands, arg)
		default:
			args, err = f.parseFlag(arg, args)
			if err != nil {
				return nil, err
			}
		}
	}
	return operands, nil
}

// isFlag tells a flag from "-" and from prose that starts with a dash, such as a list.
func isFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return len(name) > 1 && name[0] == '-' && !strings.ContainsAny(name, " \t\n")
}

func (f *Flags) parseFlag(arg string, args []string) (rest []string, err error) {
	spelled, value, hasValue := strings.Cut(arg, "=")
	name := strings.TrimPrefix(spelled[1:], "-")
	defined := f.Lookup(name)
	switch {
	case defined == nil && (name == "h" || name == "help"):
		return nil, flag.ErrHelp
	case defined == nil:
		return nil, Usagef("unknown flag %s", spelled)
	case hasValue:
	case isSwitch(defined):
		value = "true"
	case len(args) == 0:
		return nil, Usagef("%s needs a value", spelled)
	default:
		value = args[0]
		args = args[1:]
	}
	if err := f.Set(name, value); err != nil {
		return nil, Usagef("%s cannot be %q: %s", spelled, value, explain(defined, err))
	}
	return args, nil
}

func isSwitch(f *flag.Flag) bool {
	value, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && value.IsBoolFlag()
}

// explain says what a flag takes, where package flag says only "parse error".
func explain(f *flag.Flag, err error) string {
	if getter, ok := f.Value.(flag.Getter); ok {
		switch getter.Get().(type) {
		case bool:
			return "it takes no value, or true or false"
		case int, int64, uint, uint64:
			return "it takes a whole number"
		case float64:
			return "it takes a number"
		case time.Duration:
			return "it takes a duration such as 90s or 10m"
		}
	}
	return err.Error()
}

// HelpEntry lays out one flag or command for --help, with its description wrapped
// beside it. At least two spaces separate them, which scripts/manual relies on.
func HelpEntry(usage, description string) string {
	const (
		column = 30 // after which a description starts
		width  = 80
	)
	line := "  " + usage + " "
	if strings.HasPrefix(usage, "--") {
		line = "    " + line
	}
	entry := ""
	for word := range strings.FieldsSeq(description) {
		if len(line)+1+len(word) > width {
			entry += line + "\n"
			line = ""
		}
		line = fmt.Sprintf("%-*s %s", column, line, word)
	}
	return entry + line + "\n"
}
