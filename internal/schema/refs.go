package schema

import (
	"net/url"
	"strings"
)

// A resource is the document, or a part of it that has an $id. References are relative to it.
type resource struct {
	uri     *url.URL
	root    *value
	anchors map[string]*value
}

func (c *compiler) addResource(uri *url.URL, root *value) *resource {
	r := &resource{uri: uri, root: root, anchors: map[string]*value{}}
	if other := c.resources[uri.String()]; other != nil && other.root != root {
		c.fail(root, "has the same $id as %s", other.root.path())
	}
	c.resources[uri.String()] = r
	return r
}

// locate splits an $id or a reference into an absolute URI and a fragment.
func (c *compiler) locate(v *value, base *url.URL) (uri *url.URL, fragment string) {
	const maxURI = 2000 // each nested $id may add to the one around it
	address, escaped, _ := strings.Cut(v.text, "#")
	fragment, err := url.PathUnescape(escaped)
	if err != nil { // generators leave a % in a name as it is
		fragment = escaped
	}
	if address == "" {
		return base, fragment
	}
	uri, err = base.Parse(address)
	if err != nil || len(uri.String()) > maxURI {
		c.fail(v, "%s is not a usable URI", quote(v.text))
		return base, ""
	}
	return uri, fragment
}

// identify returns the resource of a schema, which is the one around it unless the schema has an $id.
func (c *compiler) identify(s *value, in *resource) *resource {
	id := s.get("$id")
	if !id.is(kindString) {
		return in
	}
	uri, fragment := c.locate(id, in.uri)
	if uri != in.uri {
		in = c.addResource(uri, s)
	}
	if fragment != "" { // draft 7's anchor
		c.addAnchor(in, id, fragment)
	}
	return in
}

// addAnchor gives a name to the schema that has the keyword.
func (c *compiler) addAnchor(in *resource, keyword *value, name string) {
	if other := in.anchors[name]; other != nil && other != keyword.parent {
		c.fail(keyword, "the anchor %s is taken by %s", quote(name), other.path())
	}
	in.anchors[name] = keyword.parent
}

// destination returns the resource that a reference leads into, or nil, and the place
// within it: a JSON pointer, an anchor or "".
func (c *compiler) destination(ref *value) (to *resource, fragment string) {
	uri, fragment := c.locate(ref, c.resourceOf[ref.parent].uri)
	return c.resources[uri.String()], fragment
}

func isPointer(fragment string) bool { return fragment == "" || fragment[0] == '/' }

// resolve finds the target of a $ref or a $dynamicRef. It runs once every $id and anchor is known.
func (c *compiler) resolve(ref *value) {
	to, fragment := c.destination(ref)
	if to == nil {
		c.fail(ref, "%s is outside the schema, and nothing is fetched; copy it into $defs", quote(ref.text))
		return
	}
	target := to.anchors[fragment]
	if isPointer(fragment) {
		target = to.root.at(fragment)
	}
	if target == nil {
		c.fail(ref, "%s leads nowhere", quote(ref.text))
		return
	}
	c.compile(target, to)
	c.targets[ref] = target
	c.hasDynamicRefs = c.hasDynamicRefs || ref.key == "$dynamicRef"
}

// The most schemas that one may stand for, with every reference written out.
const (
	maxInPlace  = 10_000 // that apply to one value
	maxExpanded = 10_000_000
)

// checkExpansion refuses references that loop without going deeper into the
// value, which could never be checked, and those that multiply beyond use.
func (c *compiler) checkExpansion() {
	inPlace := expansion{compiler: c, inPlaceOnly: true, limit: maxInPlace, sizes: map[*value]int{}}
	for _, s := range c.subschemas {
		inPlace.size(s)
	}
	whole := expansion{compiler: c, limit: maxExpanded, sizes: map[*value]int{}}
	whole.size(c.root)
}

// An expansion counts schemas as if references were written out, visiting each schema once.
type expansion struct {
	*compiler
	inPlaceOnly bool
	limit       int
	sizes       map[*value]int // 0 while a schema is being counted
}

func (e *expansion) size(s *value) int {
	size, met := e.sizes[s]
	if met && size == 0 && e.inPlaceOnly {
		e.fail(s, "is cyclic: its $ref leads back to it without going into a property or an item")
	}
	if met || e.err != nil {
		return size
	}
	e.sizes[s] = 0
	size = 1
	for _, keyword := range s.children {
		if keyword.key == "$defs" || keyword.key == "definitions" || e.inPlaceOnly && !appliesInPlace(keyword) {
			continue
		}
		if target := e.targets[keyword]; target != nil {
			size += e.size(target)
		}
		for _, subschema := range subschemas(keyword) {
			size += e.size(subschema)
		}
	}
	if size > e.limit {
		e.fail(s, "is too complex: with each $ref written out, it is over %d schemas", e.limit)
	}
	e.sizes[s] = size
	return size
}
