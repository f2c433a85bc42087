package rpc

import (
	"fmt"

	"tau/internal/agent"
)

type command struct {
	name   string
	kind   kind
	handle func(*call) (data any, err error)
}

// A kind says when a command may be handled out of turn.
type kind int

const (
	action  kind = iota // strictly in order
	message             // in order, but may wait for an extension
	query               // may pass a waiting message
	answer              // handled as soon as it is read, and gets no response
)

func commands() []command {
	return []command{
		{"prompt", message, with(startPrompt)},
		{"steer", message, with(queueAs(agent.Steer))},
		{"follow_up", message, with(queueAs(agent.FollowUp))},
		{"continue", action, continueRun},
		{"abort", action, abort},
		{"clear_queue", action, clearQueue},
		{"set_steering_mode", action, with(setQueueMode(agent.Steer))},
		{"set_follow_up_mode", action, with(setQueueMode(agent.FollowUp))},
		{"compact", action, with(compactNow)},
		{"set_auto_compaction", action, with(setAutoCompaction)},
		{"set_auto_retry", action, with(setAutoRetry)},
		{"abort_retry", action, abortRetry},
		{"bash", action, with(bash)},
		{"abort_bash", action, abortBash},

		{"get_state", query, getState},
		{"get_capabilities", query, getCapabilities},
		{"get_commands", message, getCommands},
		{"get_tools", message, getTools},
		{"set_tools", action, with(setTools)},
		{"reload", action, reload},
		{"get_available_models", query, getAvailableModels},
		{"set_model", action, with(setModel)},
		{"cycle_model", action, cycleModel},
		{"get_available_thinking_levels", query, getThinkingLevels},
		{"set_thinking_level", action, with(setThinkingLevel)},
		{"cycle_thinking_level", action, cycleThinkingLevel},

		{"get_messages", query, getMessages},
		{"get_last_assistant_text", query, getLastAssistantText},
		{"get_session_stats", query, getSessionStats},
		{"get_entries", query, with(getEntries)},
		{"get_tree", query, getTree},
		{"get_fork_messages", query, getForkMessages},
		{"list_sessions", query, with(listSessions)},
		{"export_html", action, with(exportHTML)},
		{"set_session_name", action, with(setSessionName)},
		{"set_label", action, with(setLabel)},
		{"new_session", action, with(newSession)},
		{"switch_session", action, with(switchSession)},
		{"fork", action, with(fork)},
		{"clone", action, clone},
		{"navigate_tree", action, with(navigateTree)},

		{"register", action, register},
		{"append_entry", action, with(appendEntry)},
		{"send_message", action, with(sendMessage)},
		{"extension_ui_request", action, with(requestUI)},
		{"extension_ui_response", answer, answerDialog},
		{"reply", answer, takeAnswer},
		{"progress", answer, takeAnswer},
	}
}

func (s *Server) lookup(name string) (command, error) {
	for _, command := range s.commands {
		if command.name == name {
			return command, nil
		}
	}
	return command{name: name}, fmt.Errorf("unknown command %.80q; get_capabilities lists them", name)
}

// PiVersion is the version of Pi whose protocol tau speaks.
const PiVersion = "1.10.0"

func getCapabilities(c *call) (any, error) {
	capabilities := struct {
		Version   string   `json:"version"`
		PiVersion string   `json:"piVersion"`
		Commands  []string `json:"commands"`
		Events    []string `json:"events"`
		Hooks     []string `json:"hooks"`
	}{Version: c.peer.server.Version, PiVersion: PiVersion, Events: eventNames(), Hooks: hookNames()}
	for _, command := range c.peer.server.commands {
		if command.kind != answer && command.name != "extension_ui_request" {
			capabilities.Commands = append(capabilities.Commands, command.name)
		}
	}
	return capabilities, nil
}
