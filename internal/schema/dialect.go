package schema

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// A Dialect is how much of JSON Schema a provider takes in a tool's parameters. Each has the limits of the one before.
type Dialect int

const (
	// Full is any valid schema.
	Full Dialect = iota
	// SafeNames is for Anthropic, which refuses a request if a property's name has a space, a bracket or the like.
	SafeNames
	// Plain is for servers that know only a few keywords. Ollama drops the others before the
	// model sees them, and llama.cpp refuses what it cannot turn into a grammar.
	Plain
)

// safeName returns a name that matches ^[a-zA-Z0-9_.-]{1,64}$, which is name itself if that does.
// Otherwise it ends in a checksum, so that two names do not become one.
func safeName(name string) string {
	const maxLength = 64
	safe := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-", r) {
			return r
		}
		return '_'
	}, name)
	if safe == name && name != "" && len(name) <= maxLength {
		return name
	}
	return fmt.Sprintf("%.57s_%06x", safe, crc32.ChecksumIEEE([]byte(name))>>8)
}

// maxInlinedRefs bounds the growth of a schema whose definitions use each other many times over.
const maxInlinedRefs = 500

// A simplifier rewrites a repaired schema in the [Plain] dialect. What that cannot express goes
// into the descriptions, so that the model still learns of it.
type simplifier struct {
	root    *value
	open    []*value // the targets of the references that are being inlined
	inlined int
}

func (s *simplifier) schema(v *value) *value {
	plain := newObject()
	others := newObject()
	for _, keyword := range v.childrenOf(kindObject) {
		switch keyword.key {
		case "type", "description", "enum", "required":
			plain.set(keyword.key, keyword)
		case "const":
			plain.set("enum", newArray([]*value{keyword}))
		case "items":
			plain.set(keyword.key, s.schema(keyword))
		case "additionalProperties":
			if !keyword.is(kindBoolean) {
				plain.set(keyword.key, s.schema(keyword))
			} else if v.get("patternProperties") == nil { // without those, false would forbid too much
				plain.set(keyword.key, keyword)
			}
		case "properties":
			properties := newObject()
			for _, property := range keyword.children {
				properties.set(property.key, s.schema(property))
			}
			plain.set(keyword.key, properties)
		case "anyOf", "oneOf":
			var alternatives []*value
			for _, alternative := range keyword.children {
				alternatives = append(alternatives, s.schema(alternative))
			}
			plain.set("anyOf", newArray(alternatives))
		case "$ref", "allOf", "$defs", "definitions", "$schema", "$id", "$anchor", "$comment", "title":
		default:
			others.set(keyword.key, keyword)
		}
	}
	for _, part := range branches(v.get("allOf")) {
		merge(plain, s.schema(part))
	}
	if target := localTarget(s.root, v.get("$ref")); target != nil {
		merge(plain, s.inline(target))
	}
	if len(others.children) > 0 {
		return withNote(plain, "Also, in JSON Schema: "+others.json())
	}
	return plain
}

// inline simplifies the target of a reference. Of one that refers to itself, only the type is left the second time.
func (s *simplifier) inline(target *value) *value {
	s.inlined++
	if slices.Contains(s.open, target) || s.inlined > maxInlinedRefs {
		stub := newObject()
		if types := target.get("type"); types != nil {
			stub.set("type", types)
		}
		return stub
	}
	s.open = append(s.open, target)
	defer func() { s.open = s.open[:len(s.open)-1] }()
	return s.schema(target)
}

// merge adds to a plain schema another that must hold as well. Of two values for one keyword, the first stays.
func merge(schema, other *value) {
	if properties := schema.get("properties"); properties != nil {
		properties = properties.without()
		properties.addMissing(other.get("properties").without())
		schema.set("properties", properties)
	}
	if required := schema.get("required"); required != nil {
		both := slices.Concat(required.children, other.get("required").childrenOf(kindArray))
		schema.set("required", newStrings(newArray(both).strings()))
	}
	if schema.get("description") != nil && other.get("description") != nil {
		schema.set("description", withNote(schema, other.get("description").text).get("description"))
	}
	schema.addMissing(other)
}
