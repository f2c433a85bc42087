package tools

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"tau/internal/rawjson"
)

// arguments reads the fields of a call and collects what is wrong with them, so
// that the model hears of every mistake at once. Unknown fields are ignored,
// null means absent, and a number or boolean may come in quotes.
type arguments struct {
	fields map[string][]byte
	prefix string // leads to these fields from the top, for errors
	err    error
}

func parseArguments(object []byte) *arguments {
	a := &arguments{fields: map[string][]byte{}}
	err := rawjson.Object(object, func(key, value []byte) { a.fields[string(key)] = value })
	if err != nil {
		a.err = errors.New("the arguments must be a JSON object")
	}
	return a
}

func (a *arguments) has(name string) bool { return !rawjson.IsNull(a.fields[name]) }

func (a *arguments) refuse(name, problem string) {
	a.err = errors.Join(a.err, fmt.Errorf("argument %q %s", a.prefix+name, problem))
}

// text returns a string that must be there, but may be empty.
func (a *arguments) text(name string) string {
	if !a.has(name) {
		a.refuse(name, "is required")
	}
	return a.optionalText(name)
}

func (a *arguments) nonEmptyText(name string) string {
	if string(a.fields[name]) == `""` {
		a.refuse(name, "must not be empty")
	}
	return a.text(name)
}

func (a *arguments) optionalText(name string) string {
	if a.has(name) && !rawjson.IsString(a.fields[name]) {
		a.refuse(name, "must be a string")
	}
	return rawjson.String(a.fields[name])
}

func (a *arguments) unquoted(name string) string {
	if value := a.fields[name]; rawjson.IsString(value) {
		return rawjson.String(value)
	}
	return string(a.fields[name])
}

func (a *arguments) number(name string) (n float64, ok bool) {
	if !a.has(name) {
		return 0, false
	}
	n, err := strconv.ParseFloat(a.unquoted(name), 64)
	if err != nil || math.IsNaN(n) {
		a.refuse(name, "must be a number")
		return 0, false
	}
	return n, true
}

// count returns a whole number of at least least, or fallback if there is none.
func (a *arguments) count(name string, least, fallback int) int {
	n, ok := a.number(name)
	if !ok {
		return fallback
	}
	return int(max(float64(least), min(n, math.MaxInt32)))
}

func (a *arguments) flag(name string) bool {
	value := a.unquoted(name)
	if a.has(name) && value != "true" && value != "false" {
		a.refuse(name, "must be true or false")
	}
	return value == "true"
}
