package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
)

// wrapperKey is the one parameter of a tool whose answer is not an object.
const wrapperKey = "value"

// Parameters returns the schema as a tool's parameters, which providers want to
// be one plain object. Any other schema is wrapped in one, as its property "value".
func (s *Schema) Parameters() json.RawMessage { return s.parameters }

// String returns the schema itself, on one line.
func (s *Schema) String() string { return s.text }

// Answer takes the answer out of the arguments of a call to that tool, and checks it. It returns
// the answer on one line, or else an error as from [Schema.Validate], whose paths start at the arguments.
func (s *Schema) Answer(arguments []byte) (json.RawMessage, error) {
	arguments, _ = Restore(s.parameters, arguments)
	answer, err := parseAnswer(arguments)
	if err != nil {
		return nil, err
	}
	isWrapper := s.wrapped && len(answer.children) == 1 && answer.get(wrapperKey) != nil
	if isWrapper {
		answer = answer.get(wrapperKey)
	}
	err = s.validate(answer)
	// If the answer may be an object, models often leave the wrapper out, so a valid one needs none.
	if s.wrapped && !isWrapper && (err != nil || len(answer.children) == 0) {
		err = fmt.Errorf("$: must be an object whose one property, %q, is the answer", wrapperKey)
	}
	if err != nil {
		return nil, err
	}
	return answer.appendJSON(nil), nil
}

func (c *compiler) toolParameters() (parameters []byte, wrapped bool) {
	root := inlineRoot(c.root)
	if !isPlainObject(root) {
		return c.wrap(), true
	}
	root.set("type", newString("object"))
	return root.appendJSON(nil), false
}

// isPlainObject reports whether s describes an object in a way that every provider takes at the root.
func isPlainObject(s *value) bool {
	types := typesIn(s.get("type"))
	isObject := len(types) == 1 && types[0].text == "object" || types == nil && s.get("properties") != nil
	combines := len(s.without("allOf", "anyOf", "oneOf", "not", "$ref", "enum", "const").children) < len(s.children)
	return isObject && !combines && !s.get("nullable").isTrue()
}

// documentKeywords stay at the root when a schema is moved.
var documentKeywords = []string{"$schema", "$id", "$defs", "definitions"}

// inlineRoot returns a copy of root. If that is only a $ref, as Zod and Pydantic write for
// a named or recursive type, the copy has the target in its place.
func inlineRoot(root *value) *value {
	target := localTarget(root, root.get("$ref"))
	if target == nil || len(root.without(documentKeywords...).children) > 1 || hasName(target) {
		return root.without()
	}
	inlined := root.without("$ref")
	inlined.addMissing(target.without(documentKeywords...))
	return inlined
}

// hasName reports whether there is an id or an anchor in s, a second copy of which would make references ambiguous.
func hasName(s *value) bool {
	return cmp.Or(s.get("$id"), s.get("$anchor"), s.get("$dynamicAnchor")) != nil || slices.ContainsFunc(s.children, hasName)
}

// wrap writes the schema moved down into a property, and points its references there.
// Only their text changes, since their targets have been found by now.
func (c *compiler) wrap() []byte {
	for _, ref := range c.references {
		to, fragment := c.destination(ref)
		firstStep, _, _ := strings.Cut(strings.TrimPrefix(fragment, "/"), "/")
		if to.root == c.root && isPointer(fragment) && !slices.Contains(documentKeywords, firstStep) {
			address, pointer, _ := strings.Cut(ref.text, "#")
			ref.text = address + "#/properties/" + wrapperKey + pointer
		}
	}
	out := rawjson.Builder(nil).Open().String("type", "object")
	for _, keyword := range c.root.children {
		if slices.Contains(documentKeywords, keyword.key) {
			out = keyword.appendJSON(out.Key(keyword.key))
		}
	}
	answer := c.root.without(documentKeywords...)
	if c.root.isFalse() { // providers take no boolean for a schema
		answer.set("not", newObject())
	}
	out = answer.appendJSON(out.Key("properties").Open().Key(wrapperKey))
	return out.Close().Raw("required", []byte(`["`+wrapperKey+`"]`)).Bool("additionalProperties", false).Close()
}
