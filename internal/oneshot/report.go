package oneshot

import (
	"cmp"
	"fmt"
	"strings"

	"tau/internal/rawjson"
)

// report tells the user of an event that is no part of the answer.
func (c *Client) report(kind string, record []byte) {
	if warning := warningFor(kind, record); warning != "" && !c.JSON {
		c.Warn(warning)
	} else if c.Progress != nil {
		if step := stepFor(kind, record); step != "" {
			c.Progress(step)
		}
	}
}

func warningFor(kind string, record []byte) string {
	switch kind {
	case "extension_error":
		return text(record, "extensionPath") + ": " + text(record, "error")
	case "extension_ui_request":
		if text(record, "method") == "notify" {
			return text(record, "message")
		}
	case "compaction_end":
		return text(record, "errorMessage")
	}
	return ""
}

func stepFor(kind string, record []byte) string {
	switch kind {
	case "tool_execution_start":
		args := rawjson.Get(record, "args")
		subject, _, _ := strings.Cut(cmp.Or(text(args, "command"), text(args, "pattern"), text(args, "path")), "\n")
		return fmt.Sprintf("%s %.100s", text(record, "toolName"), subject)
	case "auto_retry_start":
		return fmt.Sprintf("retry %s of %s: %.100s", rawjson.Get(record, "attempt"), rawjson.Get(record, "maxAttempts"), text(record, "errorMessage"))
	case "compaction_start":
		return "compacting the session"
	}
	return ""
}
