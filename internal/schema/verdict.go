package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxListed is as many characters of a list as a message repeats.
const maxListed = 400

// A verdict is what one schema says of one value.
type verdict struct {
	faults    []fault
	evaluated map[*value]bool // the children that some keyword has covered
}

type fault struct {
	at      *value
	message string
	wanted  string // the type or the constant that at should have been, if that is the fault
	isTag   bool   // wanted is a constant, like those that tell the members of a union apart
}

func (f fault) problem() Problem { return Problem{f.at.path(), f.message} }

func (r *verdict) isValid() bool { return len(r.faults) == 0 }

func (r *verdict) isFull() bool { return len(r.faults) >= maxProblems }

func (r *verdict) add(f fault) {
	if !r.isFull() && !slices.Contains(r.faults, f) {
		r.faults = append(r.faults, f)
	}
}

func (r *verdict) fail(at *value, format string, args ...any) {
	if !r.isFull() {
		r.add(fault{at: at, message: fmt.Sprintf(format, args...)})
	}
}

func (r *verdict) addFaults(other *verdict) {
	for _, f := range other.faults {
		r.add(f)
	}
}

// merge takes in another schema's verdict on the same value.
func (r *verdict) merge(other *verdict) {
	r.addFaults(other)
	maps.Copy(r.evaluated, other.evaluated)
}

// misfit returns a fault which shows that v was not meant for this alternative at all.
func (r *verdict) misfit(v *value) (fault, bool) {
	for _, f := range r.faults {
		if f.wanted != "" && f.at == v || f.isTag && f.at.parent == v {
			return f, true
		}
	}
	return fault{}, false
}

// failAlternatives explains why v matches none of an anyOf or a oneOf. If it
// was plainly meant for one of them, that one's faults are the most use.
func (r *verdict) failAlternatives(v *value, alternatives []*verdict) {
	var meant []*verdict
	var misfits []fault
	for _, alternative := range alternatives {
		if f, found := alternative.misfit(v); found {
			misfits = append(misfits, f)
		} else {
			meant = append(meant, alternative)
		}
	}
	// Those of the right type come nearer than those of another.
	tagged := slices.DeleteFunc(slices.Clone(misfits), func(f fault) bool { return f.at == v })
	if len(tagged) > 0 {
		misfits = tagged
	}
	switch {
	case len(meant) == 1:
		r.addFaults(meant[0])
	case len(meant) > 1:
		r.failAmong(v, meant)
	case slices.ContainsFunc(misfits, func(f fault) bool { return f.at != misfits[0].at }):
		r.failAmong(v, alternatives)
	default:
		r.add(joinMisfits(misfits))
	}
}

func (r *verdict) failAmong(v *value, alternatives []*verdict) {
	var reasons []string
	for _, alternative := range alternatives[:min(len(alternatives), maxProblems)] {
		reasons = append(reasons, alternative.faults[0].problem().String())
	}
	r.fail(v, "fits none of its alternatives; mend one of: %s", clip(strings.Join(reasons, "; or "), maxListed))
}

// joinMisfits makes one fault of several at one place, as in "must be a string or null".
func joinMisfits(misfits []fault) fault {
	var wanted []string
	for _, f := range misfits[:min(len(misfits), maxListed)] {
		if !slices.Contains(wanted, f.wanted) {
			wanted = append(wanted, f.wanted)
		}
	}
	return mismatch(misfits[0].at, clip(strings.Join(wanted, " or "), maxListed), misfits[0].isTag)
}

func mismatch(v *value, wanted string, isTag bool) fault {
	return fault{at: v, message: "must be " + wanted + ", not " + v.described(), wanted: wanted, isTag: isTag}
}

func (k kind) described() string {
	switch k {
	case kindNull:
		return "null"
	case kindArray, kindObject, kindInteger:
		return "an " + string(k)
	}
	return "a " + string(k)
}

func (v *value) described() string {
	switch v.kind {
	case kindArray, kindObject:
		return v.kind.described()
	case kindString:
		return "the string " + quote(v.text)
	}
	return clip(v.text, maxQuoted)
}
