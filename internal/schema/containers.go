package schema

import "strings"

// checkChild applies a schema to an item or a member.
func (c *checker) checkChild(r *verdict, n *node, child *value) {
	r.addFaults(c.check(n, child))
	r.markEvaluated(child)
}

func (r *verdict) markEvaluated(child *value) {
	if r.evaluated != nil {
		r.evaluated[child] = true
	}
}

// checkUnevaluated applies a schema, if there is one, to the children that no other keyword covered.
func (c *checker) checkUnevaluated(r *verdict, n *node, v *value) {
	if n == nil {
		return
	}
	for _, child := range v.children {
		if !r.evaluated[child] {
			c.checkChild(r, n, child)
		}
	}
}

func (c *checker) checkArray(r *verdict, n *node, v *value) {
	c.budget.spend(len(v.children))
	n.itemCount.check(r, v, len(v.children), "item", "items")
	for i, item := range v.children {
		if i < len(n.prefixItems) {
			c.checkChild(r, n.prefixItems[i], item)
		} else if n.items != nil {
			c.checkChild(r, n.items, item)
		}
		if r.isFull() {
			return
		}
	}
	if n.uniqueItems {
		c.checkUnique(r, v)
	}
	if n.contains != nil {
		c.checkContains(r, n, v)
	}
	c.checkUnevaluated(r, n.unevaluatedItems, v)
}

func (c *checker) checkUnique(r *verdict, v *value) {
	first := map[string]int{}
	for i, item := range v.children {
		identity := c.identity(item)
		if earlier, seen := first[identity]; seen {
			r.fail(item, "repeats item %d, and the items must differ", earlier)
		} else {
			first[identity] = i
		}
	}
}

func (c *checker) checkContains(r *verdict, n *node, v *value) {
	matches := 0
	for _, item := range v.children {
		if c.check(n.contains, item).isValid() {
			matches++
			r.markEvaluated(item)
		}
	}
	wanted := n.containsCount
	if wanted.least == nil {
		wanted.least = new(1)
	}
	fitting := c.spell(n.contains)
	wanted.check(r, v, matches, "item that fits "+fitting, "items that fit "+fitting)
}

func (c *checker) checkObject(r *verdict, n *node, v *value) {
	c.budget.spend(stepsPerLookup * (len(v.children) + len(n.dependencies)))
	n.propertyCount.check(r, v, len(v.children), "property", "properties")
	for _, member := range v.children {
		c.checkMember(r, n, member)
		if r.isFull() {
			return
		}
	}
	for _, name := range c.missing(v, n.required) {
		r.fail(v, "lacks the required property %s", quote(name))
	}
	for _, d := range n.dependencies {
		if v.members[d.name] == nil {
			continue
		}
		for _, name := range c.missing(v, d.required) {
			r.fail(v, "has %s, so it needs the property %s too", quote(d.name), quote(name))
		}
		if d.schema != nil {
			r.merge(c.check(d.schema, v))
		}
	}
	c.checkUnevaluated(r, n.unevaluatedProperties, v)
}

// missing returns the first few names that an object lacks.
func (c *checker) missing(v *value, names []string) (lacking []string) {
	c.budget.spend(stepsPerLookup * len(names))
	for _, name := range names {
		if v.members[name] == nil && len(lacking) < maxProblems {
			lacking = append(lacking, name)
		}
	}
	return lacking
}

func (c *checker) checkMember(r *verdict, n *node, member *value) {
	if c.budget.isSpent() {
		return
	}
	if n.propertyNames != nil {
		name := &value{kind: kindString, text: member.key}
		for _, f := range c.check(n.propertyNames, name).faults {
			r.fail(member, "its name %s", f.message)
		}
	}
	property, isDeclared := n.properties[member.key]
	if isDeclared {
		c.checkChild(r, property, member)
	}
	for _, p := range n.patternProperties {
		if p.pattern.matches(member.key, &c.budget) {
			isDeclared = true
			c.checkChild(r, p.schema, member)
		}
	}
	if isDeclared || n.additionalProperties == nil {
		return
	}
	if n.additionalProperties.never && len(n.properties) > 0 && n.patternProperties == nil {
		known := strings.Join(n.declared(), ", ")
		c.budget.spend(len(known))
		r.fail(member, "is not allowed; the properties are %s", clip(known, maxListed))
		r.markEvaluated(member)
		return
	}
	c.checkChild(r, n.additionalProperties, member)
}
