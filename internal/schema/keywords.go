package schema

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// A shape is what the value of a keyword must look like.
type shape int

const (
	shapeUnknown shape = iota // the keyword constrains nothing, as far as this package knows
	shapeAny
	shapeString
	shapeBoolean
	shapeNumber
	shapeCount
	shapeArray
	shapeNames // an array of strings
	shapeTypes // the name of a type, or an array of them
	shapeSchema
	shapeSchemaList
	shapeSchemaMap
	shapeDependencies // an object whose members are schemas or arrays of names
)

// shapeOf knows every keyword that the checker enforces.
func shapeOf(keyword *value) shape {
	switch keyword.key {
	case "const":
		return shapeAny
	case "$schema", "$id", "$anchor", "$dynamicAnchor", "$ref", "$dynamicRef", "pattern":
		return shapeString
	case "uniqueItems", "nullable":
		return shapeBoolean
	case "minimum", "maximum", "multipleOf":
		return shapeNumber
	case "exclusiveMinimum", "exclusiveMaximum":
		if keyword.is(kindBoolean) { // in OpenAPI 3.0, a flag on minimum or maximum
			return shapeBoolean
		}
		return shapeNumber
	case "minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties":
		return shapeCount
	case "enum":
		return shapeArray
	case "required":
		return shapeNames
	case "type":
		return shapeTypes
	case "items":
		if keyword.is(kindArray) { // draft 7's tuple, whose further items are under additionalItems
			return shapeSchemaList
		}
		return shapeSchema
	case "not", "if", "then", "else", "contains", "additionalItems", "unevaluatedItems",
		"propertyNames", "additionalProperties", "unevaluatedProperties":
		return shapeSchema
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return shapeSchemaList
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		return shapeSchemaMap
	case "dependentRequired", "dependencies":
		return shapeDependencies
	}
	return shapeUnknown
}

// shapeKinds has the JSON type of each shape that allows only one.
var shapeKinds = [...]kind{
	shapeString: kindString, shapeBoolean: kindBoolean, shapeNumber: kindNumber,
	shapeArray: kindArray, shapeNames: kindArray, shapeSchemaList: kindArray,
	shapeSchemaMap: kindObject, shapeDependencies: kindObject,
}

// flaw says why a value does not have a shape, or returns "". It does not look into subschemas.
func flaw(v *value, want shape) string {
	if k := shapeKinds[want]; k != "" && !v.is(k) {
		return "must be " + k.describe() + ", not " + v.kind.describe()
	}
	switch want {
	case shapeCount:
		if n, _ := strconv.ParseFloat(v.text, 64); !v.is(kindNumber) || n < 0 || n != math.Trunc(n) {
			return "must be a whole number, 0 or more"
		}
	case shapeNames:
		if slices.ContainsFunc(v.children, func(name *value) bool { return !name.is(kindString) }) {
			return "must be an array of strings"
		}
	case shapeTypes:
		return typesFlaw(v)
	}
	return ""
}

func typesFlaw(v *value) string {
	if len(typesIn(v)) == 0 {
		return "must be the name of a type, or an array of such names"
	}
	for _, name := range typesIn(v) {
		if !name.is(kindString) || !slices.Contains(strings.Split(typeNames, ", "), name.text) {
			return quote(name.text) + " is no type; choose from " + typeNames
		}
	}
	return ""
}

const typeNames = "null, boolean, number, integer, string, array, object"

// typesIn returns the names under a "type" keyword.
func typesIn(keyword *value) []*value {
	if keyword.is(kindString) {
		return []*value{keyword}
	}
	return keyword.childrenOf(kindArray)
}

// subschemas returns the schemas that a keyword holds.
func subschemas(keyword *value) []*value {
	switch shapeOf(keyword) {
	case shapeSchema:
		return []*value{keyword}
	case shapeSchemaList, shapeSchemaMap:
		return keyword.children
	case shapeDependencies:
		return slices.DeleteFunc(slices.Clone(keyword.children), listsNames)
	}
	return nil
}

// listsNames reports whether a dependency is a list of required properties, and not a schema.
func listsNames(dependency *value) bool {
	keyword := dependency.parent.key
	return keyword == "dependentRequired" || keyword == "dependencies" && dependency.is(kindArray)
}

// appliesInPlace reports whether a keyword's schemas apply to the value itself, and not to its items or members.
func appliesInPlace(keyword *value) bool {
	switch keyword.key {
	case "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies":
		return true
	}
	return false
}

// annotations are the keywords that only describe a value. They are listed because any other
// unknown keyword is refused: it may be meant to constrain the value.
const annotations = "$comment title description default examples deprecated readOnly writeOnly format " +
	"contentEncoding contentMediaType contentSchema " +
	// Those of Zod, Pydantic, OpenAPI and the providers.
	"id discriminator example externalDocs xml propertyOrdering property_ordering strict " +
	// Those of editors and form builders.
	"markdownDescription enumDescriptions markdownEnumDescriptions enumItemLabels deprecationMessage " +
	"markdownDeprecationMessage errorMessage errorMessages patternErrorMessage defaultSnippets doNotSuggest " +
	"suggestSortText allowComments allowTrailingCommas enumNames enumTitles meta:enum propertyOrder tsType javaType"

// labels count as annotations if their value is a string. An object there is more likely a misplaced property.
const labels = "name version comment summary label unit units"

func isAnnotation(v *value) bool {
	isLabel := v.kind == kindString && slices.Contains(strings.Fields(labels), v.key)
	return isLabel || strings.HasPrefix(v.key, "x-") || slices.Contains(strings.Fields(annotations), v.key)
}
