package schema

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"

	"tau/loop"
)

// A Normalizer rewrites the schemas of tools from any source into a form that every
// provider accepts, since a provider refuses a whole request over one schema that it
// dislikes. What cannot be repaired is left out. That only lets more arguments
// through, and whoever runs a tool still checks the call against the original.
//
// The zero value is ready to use, and is safe for concurrent use.
type Normalizer struct {
	mu      sync.Mutex
	dialect Dialect                    // of the cache
	cache   map[string]json.RawMessage // the last call's results by their originals, since most requests have the same tools
}

// Normalize returns a copy of tools in which each schema is valid in draft 2020-12,
// has one plain object at its root, and keeps to the dialect.
func (n *Normalizer) Normalize(tools []loop.Tool, dialect Dialect) []loop.Tool {
	n.mu.Lock()
	defer n.mu.Unlock()
	previous := n.cache
	if dialect != n.dialect {
		previous = nil
	}
	n.dialect = dialect
	n.cache = make(map[string]json.RawMessage, len(tools))
	tools = slices.Clone(tools)
	for i, tool := range tools {
		schema, ok := previous[string(tool.Parameters)]
		if !ok {
			schema = normalize(tool.Parameters, dialect)
		}
		n.cache[string(tool.Parameters)] = schema
		tools[i].Parameters = schema
	}
	return tools
}

// normalize rewrites one schema. One that is acceptable already only loses its white space.
func normalize(schema []byte, dialect Dialect) []byte {
	original := parseLeniently(schema)
	if original == nil {
		return []byte(`{"type":"object","properties":{}}`)
	}
	// References are checked in a second pass, since the first can move what they point to.
	r := repairer{renames: dialect >= SafeNames, original: original}
	r.root = r.schema(flattenRoot(original), 0)
	repaired := r.schema(r.root, 0)
	if dialect == Plain {
		s := simplifier{root: repaired}
		repaired = s.schema(repaired)
	}
	return repaired.appendJSON(nil)
}

// Limits on the work for one tool's schema.
const (
	maxRepairDepth  = 64
	maxInlinedBytes = 1 << 20
	maxRootBranches = 256 // the root's references may go round in circles
)

// A repairer copies a schema, and corrects or drops each keyword that is not valid.
type repairer struct {
	root         *value // the document in which each $ref must resolve; nil skips that check
	original     *value // the document in which it may have resolved before
	inlinedBytes int
	renames      bool // properties get their [safeName]
}

func (r *repairer) schema(v *value, depth int) *value {
	if v.is(kindBoolean) {
		return v
	}
	repaired := newObject()
	if depth > maxRepairDepth {
		return repaired
	}
	v = r.inlineBrokenRef(v)
	if tuple := v.get("items"); tuple.is(kindArray) { // as drafts before 2020 wrote it
		v = v.without("items", "additionalItems")
		v.set("prefixItems", tuple)
	}
	for _, keyword := range v.childrenOf(kindObject) {
		if kept := r.keyword(keyword, depth+1); kept != nil {
			repaired.set(keyword.key, kept)
		}
	}
	if hasType(repaired.get("type"), kindArray) && repaired.get("items") == nil {
		repaired.set("items", newObject()) // OpenAI insists on it
	}
	return repaired
}

// inlineBrokenRef replaces a $ref that no longer resolves by what it pointed to, if that is known.
func (r *repairer) inlineBrokenRef(v *value) *value {
	ref := v.get("$ref")
	if r.root == nil || ref == nil || localTarget(r.root, ref) != nil {
		return v
	}
	v = v.without("$ref")
	target := localTarget(r.original, ref)
	if target == nil || r.inlinedBytes > maxInlinedBytes {
		return v
	}
	r.inlinedBytes += len(target.appendJSON(nil))
	v.addMissing(target.without("$ref"))
	return v
}

// localTarget returns what a $ref points to within root, or nil. It fetches nothing.
func localTarget(root, ref *value) *value {
	address, err := url.PathUnescape(ref.string())
	if err != nil || address != "#" && !strings.HasPrefix(address, "#/") {
		return nil
	}
	return root.at(address[1:])
}

// keyword returns the repaired value of a keyword, or nil to leave it out.
func (r *repairer) keyword(v *value, depth int) *value {
	switch shapeOf(v) {
	case shapeSchema:
		return r.schema(v, depth)
	case shapeSchemaMap:
		named := newObject()
		for _, member := range v.childrenOf(kindObject) {
			name := member.key
			schema := r.schema(member, depth)
			if r.renames && v.key == "properties" && safeName(name) != name {
				schema = withNote(schema, "This is the property "+quote(name)+".")
				name = safeName(name)
			}
			named.set(name, schema)
		}
		return named
	case shapeSchemaList:
		var list []*value
		for _, branch := range branches(v) {
			list = append(list, r.schema(branch, depth))
		}
		return keepIf(len(list) > 0, newArray(list))
	}
	switch v.key {
	case "type":
		return repairType(v)
	case "required":
		names := v.strings()
		if r.renames {
			for i, name := range names {
				names[i] = safeName(name)
			}
		}
		return keepIf(v.is(kindArray), newStrings(names))
	case "enum", "examples":
		return keepIf(len(v.childrenOf(kindArray)) > 0, v)
	case "pattern": // OpenAI checks it with a library that lacks Unicode classes
		return keepIf(v.is(kindString) && !strings.Contains(strings.ToLower(v.text), `\p{`), v)
	case "title", "description", "format":
		return keepIf(v.is(kindString), v)
	case "exclusiveMinimum", "exclusiveMaximum":
		return keepIf(v.is(kindNumber), v)
	case "deprecated", "readOnly", "writeOnly":
		return keepIf(v.is(kindBoolean), v)
	case "const", "default":
		return v
	}
	return keepIf(!v.is(kindNull) && flaw(v, shapeOf(v)) == "", v)
}

// withNote returns a copy of a schema whose description ends in note.
func withNote(schema *value, note string) *value {
	noted := schema.without()
	noted.set("description", newString(strings.TrimSpace(schema.get("description").string()+" "+note)))
	return noted
}

func keepIf(isValid bool, v *value) *value {
	if !isValid {
		return nil
	}
	return v
}

// repairType leaves out a type that names anything but JSON's own types.
func repairType(v *value) *value {
	if v.is(kindString) {
		v = newString(strings.ToLower(v.text))
	} else {
		v = newStrings(v.strings())
	}
	return keepIf(typesFlaw(v) == "", v)
}

// hasType reports whether a "type" keyword names k.
func hasType(keyword *value, k kind) bool {
	return slices.ContainsFunc(typesIn(keyword), func(name *value) bool { return kind(name.text) == k })
}

// branches returns a list of schemas. It also takes a lone schema, which some generators write for a list of one.
func branches(v *value) []*value {
	if v.is(kindObject) {
		return []*value{v}
	}
	return v.childrenOf(kindArray)
}

// parts returns the schemas that must hold as well as s does: those of its allOf, and the target of its $ref.
func parts(root, s *value) []*value {
	all := slices.Clip(branches(s.get("allOf")))
	if target := localTarget(root, s.get("$ref")); target != nil {
		all = append(all, target)
	}
	return all
}

// flattenRoot folds the root's $ref, allOf, anyOf and oneOf into its properties,
// because providers take only a plain object there.
func flattenRoot(root *value) *value {
	flat := root.without("enum", "const", "not")
	flat.set("type", newString("object"))
	before := len(flat.children)
	flat = flat.without("$ref", "allOf", "anyOf", "oneOf")
	if len(flat.children) == before {
		return flat
	}
	f := flattener{root: root}
	all := f.argumentsOf(root)
	flat.set("properties", all.get("properties"))
	flat.set("required", all.get("required"))
	if len(f.notes) > 0 {
		return withNote(flat, strings.Join(f.notes, " "))
	}
	return flat
}

type flattener struct {
	root     *value
	branches int
	notes    []string // tell the model of each set of alternatives that the flat schema cannot express
}

// argumentsOf returns a schema that has only the properties of s, and which of them are required.
func (f *flattener) argumentsOf(s *value) *value {
	f.branches++
	if f.branches > maxRootBranches {
		s = nil
	}
	all := newArguments(s.get("properties").without(), s.get("required").strings())
	for _, part := range parts(f.root, s) {
		merge(all, f.argumentsOf(part))
	}
	merge(all, f.argumentsOfAny(branches(s.get("anyOf"))))
	merge(all, f.argumentsOfAny(branches(s.get("oneOf"))))
	return all
}

func newArguments(properties *value, required []string) *value {
	s := newObject()
	s.set("properties", properties)
	s.set("required", newStrings(required))
	return s
}

// argumentsOfAny returns the properties of every alternative, and requires those that all of them require.
func (f *flattener) argumentsOfAny(alternatives []*value) *value {
	properties := newObject()
	variants := map[string][]*value{} // the distinct schemas of each property
	var required, sets []string
	for i, alternative := range alternatives {
		one := f.argumentsOf(alternative)
		for _, property := range one.get("properties").children {
			name := property.key
			text := property.json()
			if !slices.ContainsFunc(variants[name], func(v *value) bool { return v.json() == text }) {
				variants[name] = append(variants[name], property)
			}
			if len(variants[name]) > 1 {
				property = newObject()
				property.set("anyOf", newArray(variants[name]))
			}
			properties.set(name, property)
		}
		names := one.get("required").strings()
		if i == 0 {
			required = slices.Clone(names)
		}
		required = slices.DeleteFunc(required, func(name string) bool { return !slices.Contains(names, name) })
		if set := describeArguments(one); !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	if len(sets) > 1 {
		f.notes = append(f.notes, "Give one of these sets of arguments: "+strings.Join(sets, " or ")+".")
	}
	return newArguments(properties, required)
}

// describeArguments lists the required arguments, with the value of any that is a constant.
func describeArguments(s *value) string {
	names := s.get("required").strings()
	for i, name := range names {
		if constant := s.get("properties").get(name).get("const"); constant != nil {
			names[i] += "=" + constant.json()
		}
	}
	return "(" + strings.Join(names, ", ") + ")"
}
