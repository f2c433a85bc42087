package tools

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"tau/internal/protocol"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// maxProblems is how many mistakes one error names.
const maxProblems = 20

// A call is one call of a tool. Its methods read the arguments and collect every problem with them, so that
// the model learns of all its mistakes at once. A null counts as absent, and a number or boolean may be quoted.
type call struct {
	tool     *builtin
	progress func(loop.ToolResult)
	preview  *protocol.Effect // if set, the tool describes its effect here and changes nothing

	fields   map[string][]byte // by their full names, such as "edits[2].oldText"
	unknown  map[string]bool   // the names of the fields that the tool has not read
	problems []string
}

func newCall(tool *builtin, arguments []byte) *call {
	a := &call{tool: tool, fields: map[string][]byte{}, unknown: map[string]bool{}}
	if err := a.addFields("", arguments); err != nil {
		a.problems = append(a.problems, "the arguments must be a JSON object")
	}
	return a
}

// addFields adds the members of a JSON object, with prefix before their names.
func (a *call) addFields(prefix string, object []byte) error {
	return rawjson.Object(object, func(key, value []byte) {
		if !rawjson.IsNull(value) {
			a.fields[prefix+string(key)] = value
			a.unknown[prefix+string(key)] = true
		}
	})
}

// err returns an error that lists every problem, followed by the tool's usage. It is nil if there is no problem.
func (a *call) err() error {
	if len(a.problems) == 0 {
		return nil
	}
	lines := slices.Clone(a.problems[:min(len(a.problems), maxProblems)])
	if len(a.unknown) > 0 {
		lines = append(lines, "unknown: "+a.unknownNames())
	}
	return errors.New(strings.Join(append(lines, a.tool.usage), "\n"))
}

func (a *call) unknownNames() string {
	quote := func(name string) string { return fmt.Sprintf("%.100q", name) }
	return format.List(slices.Sorted(maps.Keys(a.unknown)), maxProblems, quote)
}

// take returns a field as JSON, or nil. The field is then no longer reported as unknown.
func (a *call) take(name string) []byte {
	delete(a.unknown, name)
	return a.fields[name]
}

func (a *call) has(name string) bool { return a.fields[name] != nil }

func (a *call) reject(name, problem string) {
	a.problems = append(a.problems, fmt.Sprintf("argument %q %s", name, problem))
}

// text returns a required string, which may be empty.
func (a *call) text(name string) string {
	if !a.has(name) {
		a.reject(name, "is required")
	}
	return a.optionalText(name)
}

func (a *call) nonEmptyText(name string) string {
	if string(a.fields[name]) == `""` {
		a.reject(name, "must not be empty")
	}
	return a.text(name)
}

func (a *call) optionalText(name string) string {
	value := a.take(name)
	if a.has(name) && !rawjson.IsString(value) {
		a.reject(name, "must be a string")
	}
	return rawjson.String(value)
}

func unquoted(value []byte) string {
	if rawjson.IsString(value) {
		return rawjson.String(value)
	}
	return string(value)
}

func (a *call) number(name string) (n float64, ok bool) {
	if !a.has(name) {
		return 0, false
	}
	n, err := strconv.ParseFloat(unquoted(a.take(name)), 64)
	if err != nil || math.IsNaN(n) {
		a.reject(name, "must be a number")
		return 0, false
	}
	return n, true
}

// count returns a whole number no smaller than least, or fallback if the field is absent.
func (a *call) count(name string, least, fallback int) int {
	n, ok := a.number(name)
	if !ok {
		return fallback
	}
	return int(max(float64(least), min(n, math.MaxInt32)))
}

func (a *call) flag(name string) bool {
	value := unquoted(a.take(name))
	if a.has(name) && value != "true" && value != "false" {
		a.reject(name, "must be true or false")
	}
	return value == "true"
}
