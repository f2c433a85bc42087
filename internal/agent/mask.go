package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/secret"
	"tau/internal/text/diff"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// Secrets are masked as text enters the conversation, by the functions in this file. So the model,
// hooks, events and the session all have the same bytes, and a resumed session has them too.

// Mask returns text with its secrets masked, for a text on its way into the conversation.
func (a *Agent) Mask(text string) string { return a.config.Secrets.MaskText(text) }

// maskFields masks a JSON value and texts in place. It writes only to what it changes, since other
// goroutines may be reading a message that has nothing to mask.
func (a *Agent) maskFields(data *json.RawMessage, texts ...*string) {
	for _, text := range texts {
		if masked := a.Mask(*text); masked != *text {
			*text = masked
		}
	}
	if masked := a.config.Secrets.MaskJSON(*data); !bytes.Equal(masked, *data) {
		*data = masked
	}
}

// maskBlock masks a block in place. A signature cannot be masked, so it is dropped if it quotes a
// secret, or if it signs thinking that has changed, which the provider would reject.
func (a *Agent) maskBlock(block *loop.Block) {
	text := block.Text
	a.maskFields(&block.Arguments, &block.Text, &block.Name, &block.ArgumentsError)
	if block.Type == loop.BlockThinking && block.Text != text || a.config.Secrets.Holds(block.Signature) {
		block.Signature = ""
	}
}

// maskMessages masks messages in place. It skips nil ones.
func (a *Agent) maskMessages(messages ...*loop.Message) {
	for _, m := range messages {
		if m == nil {
			continue
		}
		a.maskFields(&m.Details, &m.Command, &m.Output, &m.Summary, &m.ErrorMessage, &m.RawStopReason)
		for i := range m.Content {
			a.maskBlock(&m.Content[i])
		}
	}
}

// learnKeysUnlocking runs the key commands of the selected model, if they have not run yet. If tau has learnt
// any secret since the history was masked, it masks the history again. A turn starts with this, so
// that a key is known before the turn's messages are saved and its request is built.
func (a *Agent) learnKeysUnlocking(ctx context.Context) (err error) {
	if model := a.selected.model; model != nil && a.config.Replay == nil {
		a.mu.Unlock()
		err = a.config.Models.RunKeyCommands(ctx, model)
		a.mu.Lock()
	}
	if a.config.Secrets.Len() != a.history.maskedSecrets {
		a.maskHistoryLocked()
	}
	return err
}

func (a *Agent) maskHistoryLocked() {
	a.history.maskedSecrets = a.config.Secrets.Len()
	a.maskMessages(a.history.Messages...)
}

// maskResult returns a masked copy of a tool's result.
func (a *Agent) maskResult(result loop.ToolResult) loop.ToolResult {
	result.Content = slices.Clone(result.Content)
	for i := range result.Content {
		a.maskBlock(&result.Content[i])
	}
	a.maskFields(&result.Details)
	return result
}

// maskFinalResult masks a tool's result, and tells the model which variables its commands can use
// in place of the masked values.
func (a *Agent) maskFinalResult(result loop.ToolResult) loop.ToolResult {
	site := a.Workspace().Site
	var usable []string
	unmasked := result.Content
	result = a.maskResult(result)
	for i, block := range unmasked {
		if site.MasksOwnSecrets() && strings.Contains(block.Text, secret.Mask) {
			a.maskedElsewhere.Store(true)
		}
		if block.Text == result.Content[i].Text {
			continue
		}
		for _, found := range a.config.Secrets.In(block.Text) {
			usable = append(usable, found.Variables...)
		}
	}
	slices.Sort(usable)
	usable = slices.DeleteFunc(slices.Compact(usable), func(name string) bool { return !site.PassesVariable(name) })
	if len(usable) > 0 {
		names := strings.Join(usable, ", $")
		result.Content = append(result.Content, loop.Text("[Secrets are masked above. Commands can use them as $"+names+".]"))
	}
	return result
}

// streamMasked is [loop.Provider.Stream] with the deltas and the reply masked.
func (a *Agent) streamMasked(ctx context.Context, request *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	type openBlock struct {
		secret.Stream
		grows loop.DeltaType
	}
	var open []openBlock // by index
	provider := cmp.Or[loop.Provider](a.config.Replay, a.config.Models)
	reply, err := provider.Stream(ctx, request, func(delta loop.Delta) {
		for len(open) <= delta.Index {
			open = append(open, openBlock{Stream: secret.Stream{Set: a.config.Secrets}})
		}
		block := &open[delta.Index]
		if delta.Block != nil { // the block starts or ends
			if held := block.Flush(); held != "" {
				emit(loop.Delta{Type: block.grows, Index: delta.Index, Text: held, Usage: delta.Usage})
			}
			delta.Block = new(*delta.Block)
			a.maskBlock(delta.Block)
		} else if delta.Text != "" {
			block.grows = delta.Type
			delta.Text = block.Next(delta.Text)
			if delta.Text == "" {
				return
			}
		}
		emit(delta)
	})
	a.maskMessages(reply)
	return reply, err
}

// maskError masks an error that will be shown in events or saved. A provider's error keeps its type.
func (a *Agent) maskError(err error) error {
	if failure, ok := errors.AsType[*loop.ProviderError](err); ok {
		failure.Message = a.Mask(failure.Message)
	}
	if err != nil && a.config.Secrets.Holds(err.Error()) {
		return errors.New(a.Mask(err.Error()))
	}
	return err
}

// showsMarker reports whether the model can see the marker in a message.
func showsMarker(m *loop.Message) bool {
	return strings.Contains(m.Output+m.Command+m.Summary, secret.Mask) || slices.ContainsFunc(m.Content, func(block loop.Block) bool {
		return strings.Contains(block.Text, secret.Mask) || bytes.Contains(block.Arguments, []byte(secret.Mask))
	})
}

var errWritesMarker = errors.New("the call was not run, because it has " + secret.Mask + " in it. " +
	"That marker is how secrets are shown to you. Files keep the real values, and writing the marker in place of one would destroy it. " +
	"Change the other lines with edit or sed, and keep the marker out of both the old and the new text. " +
	"If you do mean this word, have a command build it, as in: printf '[%s]' redacted. To search for it, leave out the brackets")

// checkMarker refuses a call that would write the marker where it did not stand before, because the
// model has probably copied it from a masked text. Nobody knows what a command or another program's
// tool will write, so their arguments may not have the marker at all.
func (a *Agent) checkMarker(ctx context.Context, tool ToolInfo, call loop.ToolCall) error {
	hasMasked := a.config.Secrets.HasMasked() || a.maskedElsewhere.Load()
	if tool.ReadOnly || !hasMasked || !spellsMarker(call.Arguments) {
		return nil
	}
	if tool.Builtin && tool.Name != "bash" {
		effect, err := a.Workspace().Site.Preview(ctx, protocol.ToolCall{ToolName: call.Name, Args: call.Arguments})
		if err == nil && onlyKeepsMarkers(effect.Patch, call.Name == "write") {
			return nil
		}
	}
	return errWritesMarker
}

// spellsMarker reports whether a string in a call's arguments has the marker, even with its brackets
// escaped by backslashes, as they often are for sed or the shell.
func spellsMarker(arguments []byte) bool {
	for len(arguments) > 0 {
		_, literal, rest := rawjson.CutString(arguments)
		if strings.Contains(strings.ReplaceAll(rawjson.String(literal), `\`, ""), secret.Mask) {
			return true
		}
		arguments = rest
	}
	return false
}

// onlyKeepsMarkers reports whether a patch adds no more markers than it removes. With wholeLines, each
// line that has one must also have been there before, since a write could drop one marker and add another.
func onlyKeepsMarkers(patch string, wholeLines bool) bool {
	lines, _ := diff.Parse(patch) // tau wrote it
	gained := map[string]int{}
	for _, line := range lines {
		var key string
		if wholeLines {
			key = strings.TrimSpace(line.Text)
		}
		switch line.Mark {
		case diff.Added:
			gained[key] += strings.Count(line.Text, secret.Mask)
		case diff.Removed:
			gained[key] -= strings.Count(line.Text, secret.Mask)
		}
	}
	return !slices.ContainsFunc(slices.Collect(maps.Values(gained)), func(count int) bool { return count > 0 })
}
