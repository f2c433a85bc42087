package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"tau/internal/schema"
	"tau/internal/settings/prompt"
	"tau/internal/text/rawjson"
	"tau/loop"
	"tau/loop/provider"
)

// buildRequestUnlocking returns a request for the session as it is now. Its model is set even with an error.
func (r *run) buildRequestUnlocking() (loop.Request, error) {
	model := r.selected.model
	r.mu.Unlock()
	refusal := r.hooks.WaitReady(r.ctx, model) // this waits out a reload, which takes tools away for a moment
	r.mu.Lock()
	r.stopIfUnsavedLocked(r.recordSetupLocked())
	request := loop.Request{
		Model:         r.selected.model,
		ThinkingLevel: r.selected.thinking,
		SessionID:     r.session.Header().ID,
		Messages:      append(r.loop.Request.Messages[:0], r.history.Messages...), // the loop appends to its own copy
		Tools:         r.offeredToolsLocked(),
	}
	workspace := r.workspace
	toolsets := r.hooks.Toolsets()
	workTools := request.Tools
	if r.input.Schema != nil {
		workTools = workTools[:len(workTools)-1] // the last is the answer tool, which must not change the instructions
	}

	r.mu.Unlock()
	var system prompt.System
	place, err := workspace.Site.Wait(r.ctx)
	if err == nil {
		system, err = workspace.Resources.SystemAt(place, workTools)
	}
	dialect := r.dialectOf(request.Model)
	r.mu.Lock()
	if err != nil {
		return request, err
	}

	if command := r.config.Until.Command; command != "" {
		system.Place += "\n\nThe task is done only when this command passes. It is run each time you finish: " + command
	}
	r.keepPrefixLocked(&request, system, toolsets)
	request.Tools = r.normalizer.Normalize(request.Tools, dialect)
	// A user who is there can see that a model takes only text, and Pi's clients expect it to get the text.
	request.RequirePromptImages = r.config.Unattended || request.Model != nil && slices.Contains(request.Model.Input, "image")
	return request, refusal
}

// Stream is the [loop.Provider] of the run's loop. It sends the request, and learns
// about the model's context window from the outcome.
func (r *run) Stream(ctx context.Context, request *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	if r.buildErr != nil {
		return nil, r.maskError(r.buildErr)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	fitted := *request
	fitted.Model = withWindow(request.Model, r.windowLocked(request.Model).Size()) // the provider fits the output cap to it
	reply, err := r.sendUnlocking(ctx, &fitted, emit)
	if r.simplifySchemasLocked(&fitted, err) {
		reply, err = r.sendUnlocking(ctx, &fitted, emit)
	}
	return reply, r.observeWindowLocked(request, reply, err)
}

// sendUnlocking is the only way to the model, for turns and summaries alike. The request goes to
// [models.Registry.Stream], or to the replay if there is one.
func (a *Agent) sendUnlocking(ctx context.Context, request *loop.Request, emit func(loop.Delta)) (reply *loop.Message, err error) {
	err = cmp.Or(ctx.Err(), a.checkGatewayLocked(request.Model))
	a.mu.Unlock()
	if err == nil {
		err = a.hooks.WaitReady(ctx, request.Model)
	}
	if err == nil {
		reply, err = a.streamMasked(ctx, request, emit)
	}
	a.mu.Lock()
	if reply != nil {
		a.chargeUnlocking(request.Model, reply, err != nil)
	}
	return reply, a.maskError(err)
}

// dialectOf returns how much of JSON Schema the model's server takes, as far as that is known. Like
// [maxTools], it goes by the model's maker as well as its API.
func (a *Agent) dialectOf(model *loop.Model) schema.Dialect {
	if model == nil {
		return schema.Full
	}
	_, hasRefused := a.refusesSchemas.Load(model.Provider + "/" + model.ID)
	switch {
	case hasRefused || rawjson.Bool(rawjson.Get(model.Compat, "plainToolSchemas")) || a.config.Models.NeedsPlainSchemas(model):
		return schema.Plain
	case model.API == provider.APIAnthropic || strings.Contains(model.ID, "claude"):
		return schema.SafeNames
	}
	return schema.Full
}

// simplifySchemasLocked reports whether err refuses a schema of the request's tools, and they have been
// rewritten for another try. The model gets plain schemas from then on.
func (a *Agent) simplifySchemasLocked(request *loop.Request, err error) bool {
	failure, ok := errors.AsType[*loop.ProviderError](err)
	if !ok || failure.Kind != loop.FailureSchema || a.dialectOf(request.Model) == schema.Plain {
		return false
	}
	name := request.Model.Provider + "/" + request.Model.ID
	a.refusesSchemas.Store(name, true)
	a.notef("%s refused a tool's schema; it gets simpler ones, and tau checks the calls", name)
	request.Tools = a.normalizer.Normalize(request.Tools, schema.Plain)
	return true
}
