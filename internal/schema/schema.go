// Package schema handles JSON Schema for two jobs. [Compile] checks typed answers,
// for --schema and the schema field of a prompt. [Normalizer] rewrites the schemas
// of tools so that providers accept them, and [Restore] undoes that in the arguments of
// a call. The agent calls all three.
//
// The checker covers draft 2020-12, and the spellings of draft 7 and OpenAPI 3.0 that Zod
// and Pydantic write. As that draft says, "format" only describes. A keyword
// that cannot be enforced is refused, and nothing is ever fetched.
package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

// MaxSize is the most bytes that a schema may have.
const MaxSize = 1 << 20

const (
	maxValueSize = 4 << 20
	maxProblems  = 20
)

// A Schema is ready to check values. It is safe for concurrent use.
type Schema struct {
	root       *value
	resourceOf map[*value]*resource // of each subschema
	targets    map[*value]*value    // of each $ref and $dynamicRef
	patterns   map[string]*pattern

	// These keywords make checking slower, so only schemas that have them pay.
	hasUnevaluated, hasDynamicRefs bool

	text       string
	parameters []byte
	wrapped    bool
}

// Compile reads a schema. Its error names the line or the keyword at fault, but not the file.
func Compile(data []byte) (*Schema, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the schema is larger than %d MiB", MaxSize>>20)
	}
	document, err := parse(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return nil, err
	}
	s := &Schema{
		root:       unwrapResponseFormat(document),
		resourceOf: map[*value]*resource{},
		targets:    map[*value]*value{},
		patterns:   map[string]*pattern{},
	}
	c := compiler{Schema: s, resources: map[string]*resource{}}
	if err := c.compileDocument(); err != nil {
		return nil, err
	}
	s.text = s.root.json()
	s.parameters, s.wrapped = c.toolParameters()
	return s, nil
}

// unwrapResponseFormat takes a schema out of OpenAI's response format, in which many are kept.
func unwrapResponseFormat(document *value) *value {
	envelope := cmp.Or(document.members["json_schema"], document)
	for _, member := range envelope.children {
		isFormat := member.key == "type" && member.text == "json_schema"
		if !isFormat && member.key != "schema" && !isAnnotation(member) {
			return document
		}
	}
	return cmp.Or(envelope.members["schema"], document)
}

// Validate checks a JSON value. Its error has a line for each of the first problems, such as
// "$.findings[2].line: must be an integer, not a string". Text that is not JSON, repeats a
// key or takes too long to check is a problem too.
func (s *Schema) Validate(text []byte) error {
	v, err := parseAnswer(text)
	if err != nil {
		return err
	}
	return s.validate(v)
}

func parseAnswer(text []byte) (*value, error) {
	if len(text) > maxValueSize {
		return nil, fmt.Errorf("$: is larger than %d MiB", maxValueSize>>20)
	}
	v, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("$: %w", err)
	}
	return v, nil
}

func (s *Schema) validate(v *value) error {
	c := &checker{Schema: s, budget: maxSteps, enums: map[*value]enum{}, cache: map[cacheKey]*result{}}
	found := c.check(s.root, v)
	if c.isSpent() {
		return violation{at: v, message: "takes too long to check against the schema; give a smaller value"}
	}
	var problems []error
	for _, f := range found.violations {
		problems = append(problems, f)
	}
	return errors.Join(problems...)
}
