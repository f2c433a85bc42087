//go:build external

package conformance

import "slices"

// A rule takes one deliberate difference out of a transcript. It is applied to
// both programs, and has a row in docs/pi-differences.md.
type rule struct {
	name  string
	apply func(*transcript)
}

var rules = []rule{
	{"system-messages", dropSystemMessages},
	{"prompt-ids", func(tr *transcript) { tr.drop("agent_settled", "promptIds") }},
	{"streaming-usage", maskStreamingUsage},
	{"token-estimates", maskEstimates},
	{"built-in-commands", dropBuiltInCommands},
}

// drop removes a field from every object of a type.
func (tr *transcript) drop(kind, field string) {
	tr.each(func(o object) {
		if o["type"] == kind {
			delete(o, field)
		}
	})
}

// dropSystemMessages removes the messages, their events and their entries. A
// reference to such an entry becomes one to its parent.
func dropSystemMessages(tr *transcript) {
	isSystem := func(value any) bool {
		return get(value, "role") == "system" || get(value, "message", "role") == "system"
	}
	parents := map[any]any{}
	tr.each(func(o object) {
		if o["type"] == "message" && isSystem(o) {
			parents[o["id"]] = o["parentId"]
		}
	})
	tr.lines = slices.DeleteFunc(tr.lines, func(l line) bool { return isSystem(l.value) })
	tr.each(func(o object) {
		for _, key := range []string{"parentId", "leafId"} {
			if parent, ok := parents[o[key]]; ok {
				o[key] = parent
			}
		}
		for _, key := range []string{"messages", "entries"} {
			if list, ok := o[key].([]any); ok {
				o[key] = slices.DeleteFunc(list, isSystem)
			}
		}
		for _, key := range []string{"tree", "children"} {
			nodes, _ := o[key].([]any)
			for i, node := range slices.Backward(nodes) {
				if isSystem(get(node, "entry")) {
					nodes = slices.Replace(nodes, i, i+1, get(node, "children").([]any)...)
					o[key] = nodes
				}
			}
		}
		delete(o, "systemMessage") // a compaction's copy
	})
}

// maskStreamingUsage keeps the fact of a usage on each update. Pi's is whatever
// has arrived by the time it writes the event, which varies from run to run.
func maskStreamingUsage(tr *transcript) {
	tr.each(func(o object) {
		if o["type"] == "message_update" && get(o, "usage", "cost", "total") != nil {
			o["usage"] = "<so far>"
		}
	})
}

// maskEstimates masks the token counts that do not come from the model. After
// an overflow, the count before the compaction is one of them.
func maskEstimates(tr *transcript) {
	keys := []string{"estimatedTokensAfter"}
	if slices.ContainsFunc(tr.lines, func(l line) bool { return l.value["reason"] == "overflow" }) {
		keys = append(keys, "tokensBefore")
	}
	tr.each(func(o object) {
		for _, key := range keys {
			if count, _ := o[key].(float64); count > 0 {
				o[key] = "<estimate>"
			}
		}
	})
}

func dropBuiltInCommands(tr *transcript) {
	tr.each(func(o object) {
		if commands, ok := o["commands"].([]any); ok {
			o["commands"] = slices.DeleteFunc(commands, func(c any) bool { return get(c, "sourceInfo", "source") == "builtin" })
		}
	})
}
