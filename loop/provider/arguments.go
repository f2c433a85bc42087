package provider

import (
	"encoding/json"
	"strings"
)

// parseArguments returns a compact object, or {} and what is wrong with text.
func parseArguments(text string) (arguments json.RawMessage, problem string) {
	text = strings.TrimSpace(text)
	if text == "" || text == "null" {
		return []byte("{}"), ""
	}
	if object, ok := compactObject([]byte(text)); ok {
		return object, ""
	}
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return []byte("{}"), "the arguments are not valid JSON: " + err.Error()
	}
	return []byte("{}"), "the arguments are not a JSON object"
}
