package schema

// A node is one compiled schema object, or true or false.
type node struct {
	source   *value
	resource *resource
	never    bool // the schema false

	// For any value.
	nullable bool // OpenAPI 3.0: null passes, whatever else the schema says
	types    []kind
	choices  []choice // of enum and const

	// Schemas that apply to the same value.
	ref, dynamicRef     *node
	dynamicAnchor       string // the name that dynamicRef may find further out
	allOf, anyOf, oneOf []*node
	not                 *node
	condition           *node
	then, otherwise     *node

	bounds     []bound
	multipleOf *value

	length  span
	pattern *pattern

	itemCount        span
	uniqueItems      bool
	prefixItems      []*node
	items            *node
	contains         *node
	containsCount    span
	unevaluatedItems *node

	propertyCount         span
	required              []string
	properties            map[string]*node
	patternProperties     []patternProperty
	additionalProperties  *node
	propertyNames         *node
	dependencies          []dependency
	unevaluatedProperties *node
}

// A choice is the values of an enum, or the one of a const.
type choice struct {
	identities map[string]bool
	spelled    string
}

// A bound is a minimum or a maximum.
type bound struct {
	limit     *value
	side      int // 1 if values lie above the limit, -1 if below
	exclusive bool
}

// A span limits a count. Either end may be open.
type span struct{ least, most *int }

type patternProperty struct {
	pattern *pattern
	schema  *node
}

// A dependency holds only for objects that have the property name.
type dependency struct {
	name     string
	required []string
	schema   *node
}

// inPlace returns the schemas that n applies to the very value that it is given. Some are nil.
func (n *node) inPlace() []*node {
	nodes := []*node{n.ref, n.dynamicRef, n.not, n.condition, n.then, n.otherwise}
	nodes = append(nodes, n.allOf...)
	nodes = append(nodes, n.anyOf...)
	nodes = append(nodes, n.oneOf...)
	for _, d := range n.dependencies {
		nodes = append(nodes, d.schema)
	}
	return nodes
}

// applied is like inPlace, with the schemas for the value's items, members and keys too.
func (n *node) applied() []*node {
	nodes := n.inPlace()
	nodes = append(nodes, n.items, n.contains, n.unevaluatedItems)
	nodes = append(nodes, n.additionalProperties, n.propertyNames, n.unevaluatedProperties)
	nodes = append(nodes, n.prefixItems...)
	for _, name := range n.declared() {
		nodes = append(nodes, n.properties[name])
	}
	for _, p := range n.patternProperties {
		nodes = append(nodes, p.schema)
	}
	return nodes
}

// declared returns the names under "properties", in their order.
func (n *node) declared() (names []string) {
	if n.properties == nil {
		return nil
	}
	for _, property := range n.source.members["properties"].children {
		names = append(names, property.key)
	}
	return names
}
