package schema

import "slices"

// Restore returns the arguments of a tool call as the tool's own schema describes them, and whether
// that changed them. Models and servers often send an array, an object or a number as a string of JSON,
// so such a string is decoded wherever the schema allows no string. A property that was
// renamed for the provider gets its name back. Restore does not check the result.
func Restore(schema, arguments []byte) (restored []byte, changed bool) {
	v, err := parse(arguments)
	root := parseLeniently(schema)
	if err != nil || root == nil {
		return arguments, false
	}
	r := restorer{root: root, budget: maxSteps, takesString: map[*value]bool{}}
	v = r.restore(v, []*value{root})
	if !r.changed {
		return arguments, false
	}
	return v.appendJSON(nil), true
}

type restorer struct {
	root        *value
	budget      budget
	takesString map[*value]bool // of each schema that has been asked
	changed     bool
}

// restore returns a restored copy of v, to which any of the schemas may apply.
func (r *restorer) restore(v *value, schemas []*value) *value {
	if len(schemas) == 0 || r.budget.isSpent() {
		return v
	}
	if v.is(kindString) && !slices.ContainsFunc(schemas, r.allowsString) {
		if decoded, err := parse([]byte(v.text)); err == nil && !decoded.is(kindString) {
			v = decoded
			r.changed = true
		}
	}
	if len(v.children) == 0 {
		return v
	}
	schemas = r.withParts(schemas)
	r.budget.spend(stepsPerSchema * len(schemas) * len(v.children))
	if v.is(kindArray) {
		var items []*value
		for i, item := range v.children {
			items = append(items, r.restore(item, itemSchemas(schemas, i)))
		}
		return newArray(items)
	}
	object := newObject()
	for _, member := range v.children {
		name := member.key
		if original := r.originalName(schemas, name); original != name && v.get(original) == nil {
			name = original
			r.changed = true
		}
		object.set(name, r.restore(member, propertySchemas(schemas, name)))
	}
	return object
}

// withParts returns the schemas, and all that they refer to or are combined of.
func (r *restorer) withParts(schemas []*value) (all []*value) {
	seen := map[*value]bool{}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if !seen[s] {
			seen[s] = true
			all = append(all, s)
			queue = append(queue, slices.Concat(parts(r.root, s), branches(s.get("anyOf")), branches(s.get("oneOf")))...)
		}
	}
	return all
}

// allowsString is false only if no string can fit the schema.
func (r *restorer) allowsString(s *value) bool {
	if known, asked := r.takesString[s]; asked {
		return known
	}
	r.takesString[s] = true // for a reference that comes back here
	isString := func(v *value) bool { return v.is(kindString) }
	types := repairType(s.get("type"))
	allows := types == nil || hasType(types, kindString)
	if enum := s.get("enum"); enum != nil {
		allows = allows && slices.ContainsFunc(enum.children, isString)
	}
	for _, alternatives := range []*value{s.get("anyOf"), s.get("oneOf")} {
		allows = allows && (alternatives == nil || slices.ContainsFunc(branches(alternatives), r.allowsString))
	}
	for _, part := range parts(r.root, s) {
		allows = allows && r.allowsString(part)
	}
	r.takesString[s] = allows
	return allows
}

func itemSchemas(schemas []*value, index int) (found []*value) {
	for _, s := range schemas {
		if item := itemSchema(s, index); item != nil && !item.isFalse() {
			found = append(found, item)
		}
	}
	return found
}

func propertySchemas(schemas []*value, name string) (found []*value) {
	for _, s := range schemas {
		if property := s.get("properties").get(name); property != nil {
			found = append(found, property)
		} else if others := s.get("additionalProperties"); others.is(kindObject) && s.get("patternProperties") == nil {
			found = append(found, others)
		}
	}
	return found
}

// originalName returns the name of the property whose [safeName] is name, or name if there is none.
func (r *restorer) originalName(schemas []*value, name string) string {
	for _, s := range schemas {
		properties := s.get("properties")
		if properties.get(name) != nil || r.budget.isSpent() {
			return name
		}
		for _, property := range properties.childrenOf(kindObject) {
			r.budget.spend(stepsPerSchema)
			if safeName(property.key) == name {
				return property.key
			}
		}
	}
	return name
}
