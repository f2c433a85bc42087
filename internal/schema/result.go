package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tau/internal/text/format"
)

// maxListed is the most bytes of a list that a message repeats.
const maxListed = 400

// A result is the outcome of checking one value against one schema.
type result struct {
	violations []violation
	evaluated  map[*value]bool // the children that some keyword has covered
}

// A violation is one way in which a value breaks a schema.
type violation struct {
	at         *value
	message    string
	wanted     string // the type or the constant that at should have been, if that is the violation
	isConstant bool   // wanted is a constant, like those that tell the members of a union apart
}

func (f violation) Error() string { return f.at.path() + ": " + f.message }

func (r *result) isValid() bool { return len(r.violations) == 0 }

func (r *result) isFull() bool { return len(r.violations) >= maxProblems }

func (r *result) add(f violation) {
	if !r.isFull() && !slices.Contains(r.violations, f) {
		r.violations = append(r.violations, f)
	}
}

func (r *result) fail(at *value, template string, args ...any) {
	if !r.isFull() {
		r.add(violation{at: at, message: fmt.Sprintf(template, args...)})
	}
}

func (r *result) addViolations(other *result) {
	for _, f := range other.violations {
		r.add(f)
	}
}

func (r *result) markEvaluated(child *value) {
	if r.evaluated != nil {
		r.evaluated[child] = true
	}
}

// merge takes in another schema's result on the same value.
func (r *result) merge(other *result) {
	r.addViolations(other)
	maps.Copy(r.evaluated, other.evaluated)
}

// typeMismatch returns a violation which shows that v was not meant for this alternative at all.
func (r *result) typeMismatch(v *value) (violation, bool) {
	for _, f := range r.violations {
		if f.wanted != "" && f.at == v || f.isConstant && f.at.parent == v {
			return f, true
		}
	}
	return violation{}, false
}

// failAlternatives explains why v matches none of an anyOf or a oneOf. If it
// was clearly meant for one of them, that one's violations are the most useful.
func (r *result) failAlternatives(v *value, alternatives []*result) {
	var candidates []*result
	var mismatches []violation
	for _, alternative := range alternatives {
		if f, found := alternative.typeMismatch(v); found {
			mismatches = append(mismatches, f)
		} else {
			candidates = append(candidates, alternative)
		}
	}
	// An alternative of the right type with the wrong constant is closer than one of another type.
	tagged := slices.DeleteFunc(slices.Clone(mismatches), func(f violation) bool { return f.at == v })
	if len(tagged) > 0 {
		mismatches = tagged
	}
	switch {
	case len(candidates) == 1:
		r.addViolations(candidates[0])
	case len(candidates) > 1:
		r.failAmong(v, candidates)
	case slices.ContainsFunc(mismatches, func(f violation) bool { return f.at != mismatches[0].at }):
		r.failAmong(v, alternatives)
	default:
		r.add(joinMismatches(mismatches))
	}
}

func (r *result) failAmong(v *value, alternatives []*result) {
	var reasons []string
	for _, alternative := range alternatives[:min(len(alternatives), maxProblems)] {
		reasons = append(reasons, alternative.violations[0].Error())
	}
	r.fail(v, "fits none of its alternatives; mend one of: %s", format.Clip(strings.Join(reasons, "; or "), maxListed))
}

// joinMismatches makes one violation of several at one place, as in "must be a string or null".
func joinMismatches(mismatches []violation) violation {
	var wanted []string
	for _, f := range mismatches[:min(len(mismatches), maxListed)] {
		if !slices.Contains(wanted, f.wanted) {
			wanted = append(wanted, f.wanted)
		}
	}
	return mismatch(mismatches[0].at, wanted, mismatches[0].isConstant)
}

// mismatch says that v is none of the types or constants that it could have been.
func mismatch(v *value, choices []string, isConstant bool) violation {
	wanted := format.Clip(strings.Join(choices, " or "), maxListed+len("one of […]"))
	return violation{at: v, message: "must be " + wanted + ", not " + v.describe(), wanted: wanted, isConstant: isConstant}
}

func (k kind) describe() string {
	switch k {
	case kindNull:
		return "null"
	case kindArray, kindObject, kindInteger:
		return "an " + string(k)
	}
	return "a " + string(k)
}

func (v *value) describe() string {
	switch v.kind {
	case kindArray, kindObject:
		return v.kind.describe()
	case kindString:
		return "the string " + quote(v.text)
	}
	return format.Clip(v.text, maxQuoted)
}
