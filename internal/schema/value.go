package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

const (
	maxNesting = 200
	maxValues  = 200_000 // two bytes of JSON can take hundreds in memory
	maxDigits  = 1000    // of a number, and the most that its exponent may add
)

// A kind is a JSON type, by its name in a schema.
type kind string

const (
	kindNull    kind = "null"
	kindBoolean kind = "boolean"
	kindNumber  kind = "number"
	kindString  kind = "string"
	kindArray   kind = "array"
	kindObject  kind = "object"
	kindInteger kind = "integer" // only in a schema; such a value is a kindNumber
)

// A value is JSON as a tree: a schema, or something to check against one. It keeps the
// exact digits of numbers, its own place for error messages, and the order of
// members, which a model tends to follow when it writes arguments.
type value struct {
	kind     kind
	text     string   // a string's content, or any other scalar as it was written
	children []*value // items or members
	members  map[string]*value

	parent *value
	key    string // in an object
	index  int    // in an array
}

// parse reads JSON strictly: it refuses a repeated key, and anything past the limits.
func parse(data []byte) (*value, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not UTF-8 text")
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n"))
		return nil, fmt.Errorf("not valid JSON: line %d: %w", line, err)
	}
	var p parser
	root := p.read(data, new(value), 0)
	return root, p.err
}

// parseLeniently reads a tool's schema. It leaves out what [parse] would refuse, and returns nil if data is not JSON.
func parseLeniently(data []byte) *value {
	if !rawjson.Valid(data) {
		return nil
	}
	return new(parser).read(data, new(value), 0)
}

// A parser builds the tree of valid JSON. It leaves out what it cannot take, and keeps the first reason.
type parser struct {
	values int
	err    error
}

func (p *parser) fail(template string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(template, args...)
	}
}

// read fills in v, whose parent and key are already set, and returns it.
func (p *parser) read(data []byte, v *value, depth int) *value {
	data = bytes.TrimSpace(data)
	p.values++
	switch data[0] {
	case '{':
		v.kind = kindObject
		v.members = map[string]*value{}
		_ = rawjson.Object(data, func(key, member []byte) { p.readChild(v, string(key), member, depth+1) })
	case '[':
		v.kind = kindArray
		_ = rawjson.Array(data, func(item []byte) { p.readChild(v, "", item, depth+1) })
	case '"':
		v.kind = kindString
		v.text = rawjson.String(data)
	case 't', 'f':
		v.kind = kindBoolean
		v.text = string(data)
	case 'n':
		v.kind = kindNull
		v.text = string(data)
	default:
		v.kind = kindNumber
		v.text = string(data)
		_, power, _ := strings.Cut(strings.ToLower(v.text), "e")
		exponent, _ := strconv.Atoi(power) // the nearest int if it is out of range
		isTooLong := len(v.text) > maxDigits || exponent > maxDigits || exponent < -maxDigits
		if isTooLong && p.err == nil {
			p.fail("the number at %s has too many digits, or too large an exponent", v.path())
		}
	}
	return v
}

func (p *parser) readChild(parent *value, key string, data []byte, depth int) {
	child := &value{parent: parent, key: key, index: len(parent.children)}
	switch {
	case depth > maxNesting:
		p.fail("nested more than %d deep", maxNesting)
	case p.values >= maxValues:
		p.fail("made of more than %d values", maxValues)
	case parent.members[key] == nil:
		parent.children = append(parent.children, p.read(data, child, depth))
		if parent.kind == kindObject {
			parent.members[key] = child
		}
	case p.err == nil: // readers disagree on which of the two counts
		p.fail("the key %s is given twice", child.path())
	}
}

func newString(text string) *value   { return &value{kind: kindString, text: text} }
func newArray(items []*value) *value { return &value{kind: kindArray, children: items} }
func newObject() *value              { return &value{kind: kindObject, members: map[string]*value{}} }

func newStrings(texts []string) *value {
	var items []*value
	for _, text := range texts {
		items = append(items, newString(text))
	}
	return newArray(items)
}

// set adds or replaces a member. v must come from newObject or without: a parsed value is never changed.
func (v *value) set(key string, member *value) {
	if v.members[key] == nil {
		v.members[key] = new(value)
		v.children = append(v.children, v.members[key])
	}
	*v.members[key] = *member
	v.members[key].key = key
}

// addMissing sets each member of other that v does not have.
func (v *value) addMissing(other *value) {
	for _, member := range other.children {
		if v.members[member.key] == nil {
			v.set(member.key, member)
		}
	}
}

// The methods from here to isFalse treat a nil value, or one of the wrong kind, as empty.

// without returns a new object that has v's members, except for those keys.
func (v *value) without(keys ...string) *value {
	copied := newObject()
	for _, member := range v.childrenOf(kindObject) {
		if !slices.Contains(keys, member.key) {
			copied.set(member.key, member)
		}
	}
	return copied
}

func (v *value) is(k kind) bool { return v != nil && v.kind == k }

func (v *value) get(key string) *value {
	if v == nil {
		return nil
	}
	return v.members[key]
}

// at follows a JSON pointer, such as /properties/name, and returns nil if it leads nowhere.
func (v *value) at(pointer string) *value {
	for _, step := range strings.Split(pointer, "/")[1:] {
		step = strings.ReplaceAll(step, "~1", "/")
		step = strings.ReplaceAll(step, "~0", "~")
		index, err := strconv.Atoi(step)
		if err == nil && index >= 0 && index < len(v.childrenOf(kindArray)) {
			v = v.children[index]
		} else {
			v = v.get(step)
		}
	}
	return v
}

// childrenOf returns the items of an array or the members of an object, if v is of that kind.
func (v *value) childrenOf(k kind) []*value {
	if !v.is(k) {
		return nil
	}
	return v.children
}

func (v *value) string() string {
	if !v.is(kindString) {
		return ""
	}
	return v.text
}

// strings returns the distinct strings in an array.
func (v *value) strings() (texts []string) {
	seen := map[string]bool{}
	for _, item := range v.childrenOf(kindArray) {
		if item.is(kindString) && !seen[item.text] {
			seen[item.text] = true
			texts = append(texts, item.text)
		}
	}
	return texts
}

func (v *value) isTrue() bool  { return v.is(kindBoolean) && v.text == "true" }
func (v *value) isFalse() bool { return v.is(kindBoolean) && v.text == "false" }

// number returns the exact value of a number that [parse] has accepted.
// A float64 would find that 0.07 is no multiple of 0.01, and that two 20-digit ids are equal.
func (v *value) number() *big.Rat {
	n, _ := new(big.Rat).SetString(v.text)
	return n
}

// count returns a whole number that is not negative. A huge one is capped, as nothing is that long.
func (v *value) count() int {
	n, _ := strconv.ParseFloat(v.text, 64)
	return int(min(n, 1e9))
}

// path says where v is in its document, as $.name[2]["odd name"].
func (v *value) path() string {
	switch {
	case v.parent == nil:
		return "$"
	case v.parent.kind == kindArray:
		return fmt.Sprintf("%s[%d]", v.parent.path(), v.index)
	case isPlainName(v.key):
		return v.parent.path() + "." + v.key
	}
	return v.parent.path() + "[" + quote(v.key) + "]"
}

func isPlainName(key string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$"
	return key != "" && len(key) <= maxQuoted && strings.Contains(letters, key[:1]) &&
		strings.Trim(key, letters+"0123456789") == ""
}

// appendJSON writes v on one line, with its members in their order.
func (v *value) appendJSON(out []byte) []byte {
	switch v.kind {
	case kindString:
		return rawjson.AppendString(out, v.text)
	case kindArray:
		return rawjson.AppendArray(out, v.children, (*value).appendJSON)
	case kindObject:
		object := rawjson.Builder(out).Open()
		for _, member := range v.children {
			object = member.appendJSON(object.AnyKey(member.key))
		}
		return object.Close()
	}
	return append(out, v.text...)
}

func (v *value) json() string { return string(v.appendJSON(nil)) }

// maxQuoted is the most bytes of a name or a value that a message repeats.
const maxQuoted = 60

func quote(text string) string { return strconv.Quote(format.Clip(text, maxQuoted)) }
