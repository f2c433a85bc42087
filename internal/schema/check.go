package schema

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tau/internal/text/format"
)

// Work is counted in steps, so that the limit is the same on any machine. maxSteps take about a second.
const (
	maxSteps          = 100_000_000
	stepsPerSchema    = 50
	stepsPerViolation = 200
	stepsPerNumber    = 25
	stepsPerLookup    = 5
	maxCheckDepth     = 5000
)

// A budget is the number of steps that are left.
type budget int

func (b *budget) spend(steps int) { *b -= budget(steps) }
func (b *budget) isSpent() bool   { return *b <= 0 }

// A checker checks one value against a compiled schema. Once its budget is spent, its results mean nothing.
// In its methods, s is a schema, v is the value that s applies to, and r collects the outcome.
type checker struct {
	*Schema
	budget
	scope []*value        // the schemas being applied, outermost first
	enums map[*value]enum // by their "enum" or "const" keyword

	// Each alternative of a recursive union visits the same children, which
	// would take exponential time if the results were not kept.
	cache map[cacheKey]*result
}

type cacheKey struct{ schema, value *value }

func (c *checker) check(s, v *value) *result {
	r := new(result)
	c.spend(stepsPerSchema + len(s.children))
	if len(c.scope) > maxCheckDepth {
		c.budget = 0
	}
	if c.isSpent() || v.is(kindNull) && s.get("nullable").isTrue() { // in OpenAPI 3.0, nullable outranks the rest
		return r
	}
	if s.isFalse() {
		r.fail(v, "is not allowed")
		return r
	}
	if c.hasUnevaluated && len(v.children) > 0 {
		r.evaluated = map[*value]bool{}
	}
	c.scope = append(c.scope, s)
	c.checkTypeAndEnum(r, s, v)
	for _, keyword := range s.children {
		c.checkInPlace(r, keyword, v)
	}
	switch v.kind {
	case kindNumber:
		c.checkNumber(r, s, v)
	case kindString:
		c.checkString(r, s, v)
	case kindArray:
		c.checkArray(r, s, v)
	case kindObject:
		c.checkObject(r, s, v)
	}
	c.scope = c.scope[:len(c.scope)-1]
	c.spend(stepsPerViolation*len(r.violations) + stepsPerLookup*len(r.evaluated))
	return r
}

// checkTypeAndEnum applies type, enum and const, and reports only the first that fails.
func (c *checker) checkTypeAndEnum(r *result, s, v *value) {
	for _, keyword := range []*value{s.get("const"), s.get("enum")} {
		if keyword == nil {
			continue
		}
		if allowed := c.enum(keyword); !allowed.identities[c.identity(v)] {
			r.add(mismatch(v, []string{allowed.text}, len(allowed.identities) == 1))
			return
		}
	}
	var wanted []string
	for _, name := range typesIn(s.get("type")) {
		c.spend(stepsPerLookup)
		k := kind(name.text)
		if v.is(k) || k == kindInteger && v.is(kindNumber) && c.number(v).IsInt() {
			return
		}
		wanted = append(wanted, k.describe())
	}
	if wanted == nil {
		return
	}
	if s.get("nullable").isTrue() {
		wanted = append(wanted, kindNull.describe())
	}
	r.add(mismatch(v, wanted, false))
}

// An enum holds the values that "enum" allows, or the one that "const" allows.
type enum struct {
	identities map[string]bool
	text       string // the values, for a message
}

func (c *checker) enum(keyword *value) enum {
	if known, ok := c.enums[keyword]; ok {
		return known
	}
	values := keyword.children
	if keyword.key == "const" {
		values = []*value{keyword}
	}
	e := enum{identities: map[string]bool{}}
	var texts []string
	for _, v := range values {
		e.identities[c.identity(v)] = true
		texts = append(texts, v.json())
	}
	e.text = format.Clip(strings.Join(texts, ", "), maxListed)
	if len(values) != 1 {
		e.text = "one of [" + e.text + "]"
	}
	c.enums[keyword] = e
	return e
}

// identity returns a text that is the same for equal values, such as 1 and 1.0, and only for those.
func (c *checker) identity(v *value) string {
	if c.isSpent() {
		return ""
	}
	text := v.text
	if v.is(kindNumber) {
		text = c.number(v).RatString()
	}
	var parts []string
	for _, child := range v.children {
		parts = append(parts, strconv.Quote(child.key)+c.identity(child))
	}
	if v.is(kindObject) {
		slices.Sort(parts)
	}
	identity := string(v.kind) + strconv.Quote(text) + strings.Join(parts, "") + ";"
	c.spend(stepsPerLookup + 2*len(identity))
	return identity
}

// number is [value.number], charged to the budget.
func (c *checker) number(v *value) *big.Rat {
	n := v.number()
	c.spend(stepsPerNumber + len(v.text) + n.Num().BitLen() + n.Denom().BitLen())
	return n
}

// checkInPlace applies a keyword that holds further schemas for v itself, and ignores any other.
func (c *checker) checkInPlace(r *result, keyword, v *value) {
	switch keyword.key {
	case "$ref":
		r.merge(c.checkOnce(c.targets[keyword], v))
	case "$dynamicRef":
		r.merge(c.check(c.dynamicTarget(keyword), v))
	case "allOf":
		for _, part := range keyword.children {
			r.merge(c.check(part, v))
		}
	case "anyOf", "oneOf":
		matches := c.checkAlternatives(r, keyword.children, v)
		if matches > 1 && keyword.key == "oneOf" {
			r.fail(v, "fits %d of the alternatives in oneOf, and must fit only one", matches)
		}
	case "not":
		if c.check(keyword, v).isValid() {
			r.fail(v, "must not fit %s", c.schemaText(keyword))
		}
	case "if":
		branch := keyword.parent.get("else")
		if condition := c.check(keyword, v); condition.isValid() {
			r.merge(condition)
			branch = keyword.parent.get("then")
		}
		if branch != nil {
			r.merge(c.check(branch, v))
		}
	case "dependentRequired", "dependentSchemas", "dependencies":
		c.checkDependencies(r, keyword.children, v)
	}
}

// schemaText returns the start of a schema's JSON.
func (c *checker) schemaText(s *value) string {
	if c.isSpent() {
		return ""
	}
	text := s.json()
	c.spend(len(text))
	return format.Clip(text, maxListed)
}

// checkOnce is like check, but caches the result.
func (c *checker) checkOnce(s, v *value) *result {
	// A $dynamicRef makes a result depend on the way that led to it.
	if c.hasDynamicRefs || len(v.children) == 0 {
		return c.check(s, v)
	}
	r := c.cache[cacheKey{s, v}]
	if r == nil {
		r = c.check(s, v)
		c.cache[cacheKey{s, v}] = r
	}
	return r
}

// dynamicTarget follows a $dynamicRef. If that leads to a $dynamicAnchor, the outermost one of that name counts.
func (c *checker) dynamicTarget(ref *value) *value {
	_, name, _ := strings.Cut(ref.text, "#")
	hasAnchor := func(s *value) bool { return name != "" && s.get("$dynamicAnchor").string() == name }
	c.spend(stepsPerLookup * len(c.scope))
	for _, outer := range c.scope {
		if target := c.resourceOf[outer].anchors[name]; hasAnchor(target) && hasAnchor(c.targets[ref]) {
			return target
		}
	}
	return c.targets[ref]
}

// checkAlternatives returns how many of them v fits, and adds violations if that is none.
func (c *checker) checkAlternatives(r *result, alternatives []*value, v *value) (matches int) {
	var failed []*result
	for _, alternative := range alternatives {
		found := c.check(alternative, v)
		if found.isValid() {
			matches++
			r.merge(found)
		} else {
			failed = append(failed, found)
		}
	}
	if matches == 0 {
		r.failAlternatives(v, failed)
	}
	return matches
}

// checkDependencies applies each dependency whose key names a property that v has.
func (c *checker) checkDependencies(r *result, dependencies []*value, v *value) {
	c.spend(stepsPerLookup * len(dependencies))
	for _, d := range dependencies {
		switch {
		case v.get(d.key) == nil:
		case listsNames(d):
			for _, name := range c.missing(v, d) {
				r.fail(v, "has %s, so it needs the property %s too", quote(d.key), quote(name))
			}
		default:
			r.merge(c.check(d, v))
		}
	}
}

func (c *checker) checkNumber(r *result, s, v *value) {
	for _, keyword := range s.children {
		if shapeOf(keyword) != shapeNumber {
			continue
		}
		if wanted := unmetLimit(keyword, c.number(keyword), c.number(v)); wanted != "" {
			r.fail(v, "must be %s %s, not %s", wanted, keyword.describe(), v.describe())
		}
	}
}

// unmetLimit returns the words for what a keyword asks of n, or "" if n meets that.
func unmetLimit(keyword *value, limit, n *big.Rat) string {
	is := func(key string) bool { return keyword.key == key }
	flagged := func(key string) bool { return keyword.parent.get(key).isTrue() }
	switch order := n.Cmp(limit); {
	case order <= 0 && (is("exclusiveMinimum") || is("minimum") && flagged("exclusiveMinimum")):
		return "more than"
	case order >= 0 && (is("exclusiveMaximum") || is("maximum") && flagged("exclusiveMaximum")):
		return "less than"
	case order < 0 && is("minimum"):
		return "at least"
	case order > 0 && is("maximum"):
		return "at most"
	case is("multipleOf") && !new(big.Rat).Quo(n, limit).IsInt():
		return "a multiple of"
	}
	return ""
}

func (c *checker) checkString(r *result, s, v *value) {
	if s.get("minLength") != nil || s.get("maxLength") != nil {
		c.spend(len(v.text))
		checkCount(r, v, utf8.RuneCountInString(v.text), s.get("minLength"), s.get("maxLength"), "character", "characters")
	}
	if p := s.get("pattern"); p != nil && !c.patterns[p.text].matches(v.text, &c.budget) {
		r.fail(v, "must match the pattern %s", format.Clip(p.text, maxListed))
	}
}

// checkCount compares a count of things in v with two keywords, either of which may be nil.
func checkCount(r *result, v *value, count int, least, most *value, one, many string) {
	if least != nil && count < least.count() {
		r.fail(v, "must have at least %s, not %d", format.Counted(least.count(), one, many), count)
	}
	if most != nil && count > most.count() {
		r.fail(v, "must have at most %s, not %d", format.Counted(most.count(), one, many), count)
	}
}

// checkChild applies a schema, if there is one, to an item or a member.
func (c *checker) checkChild(r *result, s, child *value) {
	if s != nil {
		r.addViolations(c.check(s, child))
		r.markEvaluated(child)
	}
}

// checkUnevaluated applies a schema, if there is one, to the children that no other keyword covered.
func (c *checker) checkUnevaluated(r *result, s, v *value) {
	for _, child := range v.children {
		if !r.evaluated[child] {
			c.checkChild(r, s, child)
		}
	}
}

func (c *checker) checkArray(r *result, s, v *value) {
	c.spend(stepsPerLookup * len(v.children))
	checkCount(r, v, len(v.children), s.get("minItems"), s.get("maxItems"), "item", "items")
	for i, item := range v.children {
		c.checkChild(r, itemSchema(s, i), item)
		if r.isFull() {
			return
		}
	}
	if s.get("uniqueItems").isTrue() {
		c.checkUnique(r, v)
	}
	if s.get("contains") != nil {
		c.checkContains(r, s, v)
	}
	c.checkUnevaluated(r, s.get("unevaluatedItems"), v)
}

// itemSchema returns the schema that s has for the item at an index, or nil.
func itemSchema(s *value, index int) *value {
	tuple, rest := s.get("prefixItems"), s.get("items")
	if rest.is(kindArray) { // as draft 7 writes a tuple
		tuple, rest = rest, s.get("additionalItems")
	}
	if index < len(tuple.childrenOf(kindArray)) {
		return tuple.children[index]
	}
	return rest
}

func (c *checker) checkUnique(r *result, v *value) {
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

func (c *checker) checkContains(r *result, s, v *value) {
	matches := 0
	for _, item := range v.children {
		if c.check(s.get("contains"), item).isValid() {
			matches++
			r.markEvaluated(item)
		}
	}
	least := cmp.Or(s.get("minContains"), &value{kind: kindNumber, text: "1"})
	fitting := c.schemaText(s.get("contains"))
	checkCount(r, v, matches, least, s.get("maxContains"), "item that fits "+fitting, "items that fit "+fitting)
}

func (c *checker) checkObject(r *result, s, v *value) {
	c.spend(stepsPerLookup * len(v.children))
	checkCount(r, v, len(v.children), s.get("minProperties"), s.get("maxProperties"), "property", "properties")
	for _, member := range v.children {
		c.checkMember(r, s, member)
		if r.isFull() || c.isSpent() {
			return
		}
	}
	for _, name := range c.missing(v, s.get("required")) {
		r.fail(v, "lacks the required property %s", quote(name))
	}
	c.checkUnevaluated(r, s.get("unevaluatedProperties"), v)
}

// missing returns the first few names in an array that the object v lacks.
func (c *checker) missing(v, names *value) (lacking []string) {
	for _, name := range names.childrenOf(kindArray) {
		c.spend(stepsPerLookup)
		if v.get(name.text) == nil && len(lacking) < maxProblems {
			lacking = append(lacking, name.text)
		}
	}
	return lacking
}

func (c *checker) checkMember(r *result, s, member *value) {
	if names := s.get("propertyNames"); names != nil {
		for _, f := range c.check(names, newString(member.key)).violations {
			r.fail(member, "its name %s", f.message)
		}
	}
	properties := s.get("properties")
	isDeclared := properties.get(member.key) != nil
	c.checkChild(r, properties.get(member.key), member)
	for _, property := range s.get("patternProperties").childrenOf(kindObject) {
		if c.patterns[property.key].matches(member.key, &c.budget) {
			isDeclared = true
			c.checkChild(r, property, member)
		}
	}
	switch others := s.get("additionalProperties"); {
	case isDeclared:
	case others.isFalse() && len(properties.childrenOf(kindObject)) > 0 && s.get("patternProperties") == nil:
		known := format.List(properties.children, maxListed, func(property *value) string { return property.key })
		c.spend(len(known))
		r.fail(member, "is not allowed; the properties are %s", format.Clip(known, maxListed))
		r.markEvaluated(member)
	default:
		c.checkChild(r, others, member)
	}
}
