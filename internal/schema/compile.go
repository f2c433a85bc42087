package schema

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A compiler turns a document into nodes. It keeps its first error and goes on, so that its methods return none.
type compiler struct {
	nodes      map[*value]*node
	inOrder    []*node
	resources  map[string]*resource // by URI
	references []*reference
	patterns   map[string]*pattern
	patternOps int // the instructions of all patterns
	features
	err error
}

func newCompiler() *compiler {
	return &compiler{nodes: map[*value]*node{}, resources: map[string]*resource{}, patterns: map[string]*pattern{}}
}

func (c *compiler) compileDocument(document *value) (*node, error) {
	// Relative ids and references need some base to be resolved against.
	base := &url.URL{Scheme: "file", Path: "/"}
	root := c.compile(document, c.addResource(base, document))
	// Resolving one reference can compile more schemas, which add references.
	for i := 0; i < len(c.references) && c.err == nil; i++ {
		c.resolve(c.references[i])
	}
	if c.err == nil {
		c.refuseRunaways(root)
	}
	return root, c.err
}

func (c *compiler) refuse(at *value, format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %s", at.path(), fmt.Sprintf(format, args...))
	}
}

// is reports whether a keyword's value has the kind that it must have, and refuses it if not.
func (c *compiler) is(v *value, want kind) bool {
	if v.kind != want {
		c.refuse(v, "must be %s, not %s", want.described(), v.kind.described())
	}
	return v.kind == want
}

func (c *compiler) compile(v *value, in *resource) *node {
	if n := c.nodes[v]; n != nil {
		return n
	}
	n := &node{source: v, resource: in}
	c.nodes[v] = n
	c.inOrder = append(c.inOrder, n)
	switch v.kind {
	case kindBoolean:
		n.never = !v.isTrue()
	case kindObject:
		c.identify(n)
		for _, keyword := range v.children {
			c.addKeyword(n, keyword)
		}
	default:
		c.refuse(v, "a schema must be an object, true or false, not %s", v.kind.described())
	}
	return n
}

// compileEach compiles the items of an array or the members of an object.
func (c *compiler) compileEach(v *value, want kind, in *resource) (nodes []*node) {
	if !c.is(v, want) {
		return nil
	}
	for _, child := range v.children {
		nodes = append(nodes, c.compile(child, in))
	}
	return nodes
}

func (c *compiler) compileAlternatives(v *value, in *resource) []*node {
	nodes := c.compileEach(v, kindArray, in)
	if len(nodes) == 0 {
		c.refuse(v, "must not be empty")
	}
	return nodes
}

func (c *compiler) count(v *value) *int {
	if v.kind != kindNumber || v.number.sign < 0 || !v.number.isInteger() {
		c.refuse(v, "must be a whole number, 0 or more")
		return nil
	}
	return new(v.number.count())
}

func (c *compiler) names(v *value) (names []string) {
	c.is(v, kindArray)
	for _, name := range v.children {
		c.is(name, kindString)
		names = append(names, name.text)
	}
	return names
}

func (c *compiler) types(v *value) (types []kind) {
	names := []string{v.text}
	if v.kind == kindArray {
		names = c.names(v)
	} else {
		c.is(v, kindString)
	}
	if len(names) == 0 {
		c.refuse(v, "must not be empty")
	}
	known := []kind{kindNull, kindBoolean, kindNumber, kindInteger, kindString, kindArray, kindObject}
	for _, name := range names {
		if !slices.Contains(known, kind(name)) {
			c.refuse(v, "%s is no type; choose from %s", quote(name), known)
		}
		if !slices.Contains(types, kind(name)) && c.err == nil {
			types = append(types, kind(name))
		}
	}
	if v.parent.members["nullable"].isTrue() { // OpenAPI 3.0
		types = append(types, kindNull)
	}
	return types
}

func newChoice(values []*value) choice {
	ch := choice{identities: map[string]bool{}}
	var spelled []string
	for _, v := range values {
		ch.identities[string(v.appendIdentity(nil))] = true
		spelled = append(spelled, string(v.appendJSON(nil)))
	}
	ch.spelled = clip(strings.Join(spelled, ", "), maxListed)
	if len(values) != 1 {
		ch.spelled = "one of [" + ch.spelled + "]"
	}
	return ch
}

func (c *compiler) pattern(at *value, source string) *pattern {
	const maxPatternOps = 200_000
	if p := c.patterns[source]; p != nil || c.err != nil {
		return p
	}
	p, err := compilePattern(source)
	if err != nil {
		c.refuse(at, "cannot enforce the pattern %s: %v", quote(source), err)
		return nil
	}
	c.patternOps += p.size()
	if c.patternOps > maxPatternOps {
		c.refuse(at, "the schema's patterns are too large")
	}
	c.patterns[source] = p
	return p
}
