package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
)

// A flagSet parses tau's flags and writes their part of --help, from one definition of each.
//
// A definition takes the flag's usage, such as "-n, --name NAME", and its description.
// Whatever the variable holds beforehand is the default.
type flagSet struct {
	parser  *cli.Flags
	all     []*flagSpec
	heading string      // of the section that is being defined
	typed   []typedFlag // in the order of the command line
}

// A typedFlag is one use of a flag. A path has been made absolute.
type typedFlag struct {
	name, value string
	isToggle    bool
}

// A flagSpec is one flag. Its methods add rules to it, and can be chained.
type flagSpec struct {
	set                         *flagSet
	name                        string
	heading, usage, description string

	emptyIsError, emptyIsIgnored bool
	isPath, agentOnly            bool
	forOneSession                bool
	conflicts                    []string

	given, wasEmpty bool // on the command line
}

// section starts a section of --help.
func (s *flagSet) section(heading string) { s.heading = heading }

// toggle defines a flag that takes no value.
func (s *flagSet) toggle(value *bool, usage, description string) *flagSpec {
	return s.add(usage, description, func(text string) (err error) {
		*value, err = strconv.ParseBool(text)
		if err != nil {
			return errors.New("it takes no value, or true or false")
		}
		return nil
	})
}

// text defines a flag that takes any text.
func (s *flagSet) text(value *string, usage, description string) *flagSpec {
	return s.add(usage, description, func(text string) error {
		*value = text
		return nil
	})
}

// list defines a flag that may be repeated.
func (s *flagSet) list(values *[]string, usage, description string) *flagSpec {
	return s.add(usage, description, func(text string) error {
		*values = append(*values, text)
		return nil
	})
}

// words defines a flag that takes words between commas or spaces, and may be
// repeated. Given an empty value, it makes *values empty but not nil.
func (s *flagSet) words(values *[]string, usage, description string) *flagSpec {
	return s.add(usage, description, func(text string) error {
		if *values == nil {
			*values = []string{}
		}
		*values = append(*values, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
		return nil
	})
}

// choice defines a flag that takes one of a few words.
func (s *flagSet) choice(value *string, usage, description string, choices ...string) *flagSpec {
	return s.add(usage, description, cli.OneOf(value, choices...))
}

// count defines a flag that takes a whole number above zero.
func (s *flagSet) count(value *int, usage, description string) *flagSpec {
	return s.add(usage, description, positive(value, strconv.Atoi, "a whole number"))
}

// dollars defines a flag that takes an amount above zero.
func (s *flagSet) dollars(value *float64, usage, description string) *flagSpec {
	return s.add(usage, description, positive(value, parseNumber, "a number of dollars"))
}

// duration defines a flag that takes a time above zero.
func (s *flagSet) duration(value *time.Duration, usage, description string) *flagSpec {
	return s.add(usage, description, positive(value, parseDuration, "a time such as 90s or 10m"))
}

type setter = func(text string) error

func (s *flagSet) add(usage, description string, set setter) *flagSpec {
	short, long, _ := strings.Cut(usage, "--")
	name, _, takesValue := strings.Cut(long, " ")
	f := &flagSpec{set: s, name: name, heading: s.heading, usage: usage, description: description}
	s.all = append(s.all, f)
	define := s.parser.BoolFunc
	if takesValue {
		define = s.parser.Func
	}
	define(name, "", func(text string) error { return f.take(text, set) })
	if short != "" {
		f.alias(strings.Trim(short, "-, "))
	}
	return f
}

// alias adds a spelling that --help does not show, such as one of Pi's short forms.
func (f *flagSpec) alias(name string) *flagSpec {
	f.set.parser.Alias(name, f.name)
	return f
}

// notEmpty makes an empty value wrong usage. It is most likely an unset shell
// variable, and the default could do harm, as the wrong session would.
func (f *flagSpec) notEmpty() *flagSpec {
	f.emptyIsError = true
	return f
}

// warnIfEmpty ignores an empty value, with a warning.
func (f *flagSpec) warnIfEmpty() *flagSpec {
	f.emptyIsIgnored = true
	return f
}

// path makes the value absolute. It starts where the user typed it, whatever --cwd or a session says.
func (f *flagSpec) path() *flagSpec {
	f.isPath = true
	return f
}

// excludes names the flags that cannot be used together with this one.
func (f *flagSpec) excludes(names ...string) *flagSpec {
	f.conflicts = names
	return f
}

// needsAgent marks a limit that --mode tools cannot enforce, since no agent runs there.
func (f *flagSpec) needsAgent() *flagSpec {
	f.agentOnly = true
	return f
}

// oneSession marks a flag about the session to start with, which --mode acp leaves to the editor.
func (f *flagSpec) oneSession() *flagSpec {
	f.forOneSession = true
	return f
}

// take applies the flag's rules to a value from the command line, and then sets it.
func (f *flagSpec) take(text string, set setter) error {
	f.given = true
	isEmpty := strings.Trim(text, ", \t\n") == ""
	f.wasEmpty = f.wasEmpty || isEmpty
	if isEmpty && f.emptyIsIgnored {
		return nil
	}
	if f.isPath && text != "" && !strings.HasPrefix(text, "builtin:") {
		dir, _ := os.Getwd() // if this fails, so does the start, with a better message
		text = fsutil.UserHome().Abs(dir, text)
	}
	f.set.typed = append(f.set.typed, typedFlag{f.name, text, strings.HasSuffix(f.usage, "--"+f.name)})
	return set(text)
}

// parse sets the flags, checks their rules, and returns the other arguments.
func (s *flagSet) parse(args []string) (operands []string, err error) {
	operands, err = s.parser.Parse(args)
	if err != nil {
		return nil, err
	}
	for _, f := range s.all {
		if f.wasEmpty && f.emptyIsError {
			return nil, cli.Usagef("--%s is empty", f.name)
		}
		for _, other := range f.conflicts {
			if f.given && s.parser.Given(other) {
				return nil, cli.Usagef("--%s and --%s cannot be used together", f.name, other)
			}
		}
	}
	return operands, nil
}

// help lists the flags by section, each with its description beside it.
func (s *flagSet) help() string {
	var out strings.Builder
	heading := ""
	for _, f := range s.all {
		if f.description == "" {
			continue
		}
		if f.heading != heading {
			heading = f.heading
			fmt.Fprintf(&out, "\n%s:\n", heading)
		}
		out.WriteString(cli.HelpEntry(f.usage, f.description))
	}
	return out.String()
}

func positive[T int | float64 | time.Duration](value *T, parse func(string) (T, error), what string) setter {
	return func(text string) error {
		parsed, err := parse(text)
		if err == nil && parsed > 0 { // NaN is not above zero
			*value = parsed
			return nil
		}
		return errors.New("it must be " + what + ", above zero")
	}
}

func parseNumber(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

// parseDuration takes a bare number for seconds, as timeout(1) does.
func parseDuration(text string) (time.Duration, error) {
	if _, err := parseNumber(text); err == nil {
		text += "s"
	}
	return time.ParseDuration(text)
}
