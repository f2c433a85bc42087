package acp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// choices are the current values of a session's options.
type choices struct{ mode, model, thinking string }

func choicesOf(state protocol.State) choices {
	return choices{string(state.Mode), modelValue(state.Model), state.ThinkingLevel}
}

func modelValue(model *loop.Model) string {
	if model == nil {
		return ""
	}
	return model.Provider + "/" + model.ID
}

func modes() []mode {
	return []mode{
		{"ask", "Ask", "Ask before each edit or command"},
		{"auto", "Auto", "Edit files and run commands without asking"},
		{"plan", "Plan", "Only read and search, and propose a plan"},
	}
}

// describe learns the id of a session that has just started, and returns its modes and options.
func (s *session) describe() (result openResult, err error) {
	state, err := query[protocol.State](s, protocol.GetState{})
	if err != nil {
		return result, err
	}
	s.id = state.SessionID
	s.title = state.SessionName
	s.shown = choicesOf(state)
	s.options, err = s.listOptions(state)
	result.Options = s.options
	result.Modes.Current = s.shown.mode
	result.Modes.Available = modes()
	return result, err
}

// listOptions lists the mode too, since an editor that knows options ignores the modes.
func (s *session) listOptions(state protocol.State) ([]configOption, error) {
	modelValues, err := s.models(state.Model)
	if err != nil {
		return nil, err
	}
	thinking, err := query[protocol.ThinkingLevels](s, protocol.GetAvailableThinkingLevels{})
	if err != nil {
		return nil, err
	}
	now := choicesOf(state)
	var modeValues, levelValues []configValue
	for _, m := range modes() {
		modeValues = append(modeValues, configValue{m.ID, m.Name, m.Description})
	}
	for _, level := range thinking.Levels {
		levelValues = append(levelValues, configValue{Value: level, Name: level})
	}
	options := []configOption{{"select", "mode", "Mode", "mode", now.mode, modeValues}}
	if len(modelValues) > 0 {
		options = append(options, configOption{"select", "model", "Model", "model", now.model, modelValues})
	}
	if len(levelValues) > 1 {
		options = append(options, configOption{"select", "thinking", "Thinking", "thought_level", now.thinking, levelValues})
	}
	return options, nil
}

// models lists the models that have a key, and the current one even if it has none. There
// may be hundreds, so only the three fields that are shown are decoded.
func (s *session) models(current *loop.Model) (values []configValue, err error) {
	response, err := s.request(context.Background(), protocol.GetAvailableModels{})
	if err != nil {
		return nil, err
	}
	add := func(m *loop.Model) {
		values = append(values, configValue{modelValue(m), cmp.Or(m.Name, m.ID), modelValue(m)})
	}
	err = rawjson.Array(rawjson.Get(response.Data, "models"), func(m []byte) {
		add(&loop.Model{ID: rawjson.StringAt(m, "id"), Name: rawjson.StringAt(m, "name"), Provider: rawjson.StringAt(m, "provider")})
	})
	isCurrent := func(v configValue) bool { return v.Value == modelValue(current) }
	if current != nil && !slices.ContainsFunc(values, isCurrent) {
		add(current)
	}
	return values, err
}

// refreshOptions returns the options, and tells the editor if any has changed.
func (s *session) refreshOptions() ([]configOption, error) {
	s.optionsMu.Lock()
	defer s.optionsMu.Unlock()
	state, err := query[protocol.State](s, protocol.GetState{})
	if err != nil || choicesOf(state) == s.shown {
		return s.options, err
	}
	options, err := s.listOptions(state)
	if err != nil {
		return nil, err
	}
	before := s.shown
	s.shown = choicesOf(state)
	s.options = options
	s.do(func() {
		if s.shown.mode != before.mode {
			s.update(update{Kind: "current_mode_update", Mode: s.shown.mode})
		}
		s.update(update{Kind: "config_option_update", Options: options})
	})
	return options, nil
}

func (s *session) setMode(r *request) (any, error) {
	_, err := s.choose("mode", r.params.Mode)
	return struct{}{}, err
}

func (s *session) setOption(r *request) (any, error) {
	options, err := s.choose(r.params.Option, r.params.Value)
	return configOptions{options}, err
}

func (s *session) choose(option, value string) ([]configOption, error) {
	var command protocol.Record
	switch option {
	case "mode":
		command = protocol.SetMode{Mode: protocol.Mode(value)}
	case "model":
		provider, id, _ := strings.Cut(value, "/")
		command = protocol.SetModel{Provider: provider, ModelID: id}
	case "thinking":
		command = protocol.SetThinkingLevel{Level: value}
	default:
		return nil, errorf(invalidParams, `field "configId" must be one of mode, model, thinking, not %.40q`, option)
	}
	if _, err := s.request(context.Background(), command); err != nil {
		return nil, errorf(invalidParams, "%v", err)
	}
	return s.refreshOptions()
}
