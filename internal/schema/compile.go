package schema

import (
	"fmt"
	"net/url"
	"strings"
)

// A compiler makes sure that the checker can enforce a schema, and fills in what the checker
// looks up. It records its first error and carries on, so that its methods need not return errors.
type compiler struct {
	*Schema
	subschemas []*value             // in the order in which they were met
	resources  map[string]*resource // by URI
	references []*value             // every $ref and $dynamicRef
	patternOps int                  // the instructions of all patterns
	err        error
}

func (c *compiler) compileDocument() error {
	// Relative ids and references need some base to be resolved against.
	base := &url.URL{Scheme: "file", Path: "/"}
	c.compile(c.root, c.addResource(base, c.root))
	// Resolving one reference can compile more schemas, which add references.
	for i := 0; i < len(c.references) && c.err == nil; i++ {
		c.resolve(c.references[i])
	}
	if c.err == nil {
		c.checkExpansion()
	}
	return c.err
}

func (c *compiler) fail(at *value, template string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %s", at.path(), fmt.Sprintf(template, args...))
	}
}

// require reports whether v has a shape, and records an error if not.
func (c *compiler) require(v *value, want shape) bool {
	problem := flaw(v, want)
	if problem != "" {
		c.fail(v, "%s", problem)
	}
	return problem == ""
}

func (c *compiler) compile(s *value, in *resource) {
	if c.resourceOf[s] != nil {
		return
	}
	if !s.is(kindObject) && !s.is(kindBoolean) {
		c.fail(s, "a schema must be an object, true or false, not %s", s.kind.describe())
		return
	}
	in = c.identify(s, in)
	c.resourceOf[s] = in
	c.subschemas = append(c.subschemas, s)
	for _, keyword := range s.children {
		// Passing over a misspelt "required" would let wrong answers through unseen.
		if shapeOf(keyword) == shapeUnknown && !isAnnotation(keyword) {
			c.fail(keyword, "cannot enforce the keyword %s; if it only describes, start its name with x-", quote(keyword.key))
		}
		if !c.require(keyword, shapeOf(keyword)) {
			return
		}
		c.compileKeyword(s, keyword)
		for _, subschema := range subschemas(keyword) {
			c.compile(subschema, in)
		}
	}
}

// compileKeyword handles the keywords that need more than the right shape.
func (c *compiler) compileKeyword(s, keyword *value) {
	switch keyword.key {
	case "$schema": // a custom meta-schema could give keywords any meaning
		_, address, _ := strings.Cut(keyword.text, "://")
		if !strings.HasPrefix(address, "json-schema.org/") {
			c.fail(keyword, "cannot enforce the dialect %s; use draft 2020-12", quote(keyword.text))
		}
	case "$anchor", "$dynamicAnchor":
		c.addAnchor(c.resourceOf[s], keyword, keyword.text)
	case "$ref", "$dynamicRef":
		c.references = append(c.references, keyword)
	case "allOf", "anyOf", "oneOf":
		if len(keyword.children) == 0 {
			c.fail(keyword, "must not be empty")
		}
	case "multipleOf":
		if keyword.number().Sign() <= 0 {
			c.fail(keyword, "must be a number above 0")
		}
	case "pattern":
		c.addPattern(keyword, keyword.text)
	case "patternProperties":
		for _, property := range keyword.children {
			c.addPattern(property, property.key)
		}
	case "prefixItems":
		if s.get("items").is(kindArray) || s.get("additionalItems") != nil {
			c.fail(keyword, `the further items must be one schema, under "items"`)
		}
	case "dependentRequired", "dependencies":
		for _, dependency := range keyword.children {
			if listsNames(dependency) {
				c.require(dependency, shapeNames)
			}
		}
	case "unevaluatedItems", "unevaluatedProperties":
		c.hasUnevaluated = true
	}
}

func (c *compiler) addPattern(at *value, source string) {
	const maxPatternOps = 200_000
	if c.patterns[source] != nil || c.err != nil {
		return
	}
	p, err := compilePattern(source)
	if err != nil {
		c.fail(at, "cannot enforce the pattern %s: %v", quote(source), err)
		return
	}
	c.patterns[source] = p
	c.patternOps += p.size()
	if c.patternOps > maxPatternOps {
		c.fail(at, "the schema's patterns are too large")
	}
}
