package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// compat holds the switches for a server's quirks. A model's Compat sets them by
// these names, which are Pi's, with a lower-case first letter; other keys are
// ignored. defaultCompat has the defaults. The manual points users here.
type compat struct {
	// Whose server it is, such as "ollama", which decides the other defaults. If it is not given, vendorOf tells.
	vendor string

	// For several APIs.
	SupportsDeveloperRole      bool   // a reasoning model's system prompt has the role "developer"
	SupportsLongCacheRetention bool   // obey PI_CACHE_RETENTION=long
	SendSessionAffinityHeaders bool   // send the session id in headers; not for Gemini
	SessionAffinityFormat      string // which headers: openai, openai-nosession, openrouter or mistral
	PromptCacheKeyMode         string // "enabled" or "disabled": send prompt_cache_key
	// Say how long to cache, or not to, in prompt_cache_options; for OpenAI.
	SupportsExplicitPromptCacheMode bool
	// Send the thinking level among the messages, so that changing it keeps the cache. For Anthropic and Responses.
	SupportsMidConvoEffort bool
	// Add new tools among the messages, so that they keep the cache. For Anthropic, Responses and chat completions.
	SupportsMidConvoToolChanges, SupportsAdditionalTools, SupportsMidConvoToolAdditions bool
	// Members to add to the options; for Gemini, to generationConfig.
	SamplingParams json.RawMessage

	// For chat completions.
	SupportsStore            bool   // send store: false
	SupportsReasoningEffort  bool   // send reasoning_effort
	SupportsUsageInStreaming bool   // send stream_options
	SupportsStrictMode       bool   // send strict: false with each tool
	SupportsFinishReason     bool   // a stream without finish_reason counts as cut
	MaxTokensField           string // max_completion_tokens or max_tokens
	ThinkingFormat           string // one of thinkingFormats
	ThinkingTokenBudgetField string // the field that takes the thinking budget
	CacheControlFormat       string // "anthropic" adds cache marks
	// For the format chat-template. {"$var": NAME} in it stands for
	// thinking.enabled, thinking.effort or thinking.budget.
	ChatTemplateKwargs json.RawMessage
	ChatTemplateArgs   json.RawMessage // the same, for the format baseten
	OpenRouterRouting  json.RawMessage // sent as "provider"

	RequiresToolResultName           bool // results carry the tool's name
	RequiresAssistantAfterToolResult bool // a short reply stands between results and a user message
	RequiresNonNullAssistantContent  bool // a reply without text has "", not null
	RequiresThinkingAsText           bool // past thinking goes back as text
	RequiresToolsWithToolHistory     bool // send tools: [] when there are past calls but no tools
	// Every past reply has reasoning_content.
	RequiresReasoningContentOnAssistantMessages bool

	// For Responses.
	SupportsMaxOutputTokens bool // send the output cap

	// For Anthropic.
	ForceAdaptiveThinking           bool // send an effort, not a budget
	SupportsEagerToolInputStreaming bool // if not, send the older beta header
	SupportsCacheControlOnTools     bool // mark the last tool for the cache
	AllowEmptySignature             bool // unsigned thinking goes back as thinking, not as text
}

// compatOf returns the defaults for the model's server, overridden by its Compat.
func compatOf(model *loop.Model) (compat, error) {
	c := defaultCompat(model)
	if len(model.Compat) == 0 {
		return c, nil
	}
	err := json.Unmarshal(model.Compat, &c)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		name := strings.ToLower(wrong.Field[:1]) + wrong.Field[1:]
		return c, fmt.Errorf("compat.%s must be a %s", name, wrong.Type)
	}
	if err != nil {
		return c, errors.New("compat must be a JSON object")
	}
	if c.MaxTokensField != "max_tokens" && c.MaxTokensField != "max_completion_tokens" {
		return c, errors.New("compat.maxTokensField must be max_tokens or max_completion_tokens")
	}
	if !slices.Contains(strings.Fields(thinkingFormats), c.ThinkingFormat) {
		return c, fmt.Errorf("compat.thinkingFormat %q is not supported", c.ThinkingFormat)
	}
	return c, checkSamplingParams(c.SamplingParams)
}

func checkSamplingParams(params []byte) error {
	if !rawjson.IsNull(params) && params[0] != '{' {
		return errors.New("samplingParams must be a JSON object")
	}
	for _, name := range []string{"messages", "input", "system", "tools", "stream"} {
		if rawjson.Get(params, name) != nil {
			return fmt.Errorf("samplingParams cannot set %q", name)
		}
	}
	return nil
}

// defaultCompat returns the switches that suit the model's server, as far as its address or name identifies it.
func defaultCompat(model *loop.Model) compat {
	c := compat{
		vendor: cmp.Or(rawjson.StringAt(model.Compat, "vendor"), vendorOf(model)),

		SupportsDeveloperRole:      model.API == APIResponses,
		SupportsLongCacheRetention: true,
		SendSessionAffinityHeaders: model.API == APIResponses,
		SessionAffinityFormat:      "openai",

		SupportsStore:            true,
		SupportsReasoningEffort:  true,
		SupportsUsageInStreaming: true,
		SupportsFinishReason:     true,
		MaxTokensField:           "max_completion_tokens",
		ThinkingFormat:           "openai",

		SupportsMaxOutputTokens: true,

		SupportsEagerToolInputStreaming: true,
		SupportsCacheControlOnTools:     true,
	}
	switch c.vendor {
	case "openai":
		c.SupportsDeveloperRole = true
		c.PromptCacheKeyMode = "enabled"
	case "huggingface":
		c.SupportsStrictMode = true
	case "openrouter":
		c.ThinkingFormat = "openrouter"
		c.SendSessionAffinityHeaders = true
		c.SessionAffinityFormat = "openrouter"
		if strings.HasPrefix(model.ID, "anthropic/") {
			c.CacheControlFormat = "anthropic"
		}
	case "deepseek":
		c.SupportsStore = false
		c.MaxTokensField = "max_tokens"
		c.ThinkingFormat = "deepseek"
		c.RequiresReasoningContentOnAssistantMessages = true
	case "mistral":
		c.SupportsStore = false
		c.SupportsUsageInStreaming = false
		c.SupportsLongCacheRetention = false
		c.MaxTokensField = "max_tokens"
		c.ThinkingFormat = "mistral"
		c.PromptCacheKeyMode = "enabled"
		c.SendSessionAffinityHeaders = true
		c.SessionAffinityFormat = "mistral"
		c.RequiresToolResultName = true
		c.RequiresAssistantAfterToolResult = true
	case "xai":
		c.dropOpenAIOptions()
	case "cerebras":
		c.SupportsStore = false
	case "together", "zai":
		c.dropOpenAIOptions()
		c.MaxTokensField = "max_tokens"
		c.ThinkingFormat = c.vendor
	case "moonshotai", "nvidia":
		c.dropOpenAIOptions()
		c.MaxTokensField = "max_tokens"
	case "llama.cpp":
		c.dropOpenAIOptions()
		c.MaxTokensField = "max_tokens"
		c.ThinkingFormat = "qwen-chat-template"
	case "ollama":
		c.MaxTokensField = "max_tokens"
	}
	return c
}

// dropOpenAIOptions turns off the options that many of OpenAI's imitators lack.
func (c *compat) dropOpenAIOptions() {
	c.SupportsStore = false
	c.SupportsReasoningEffort = false
	c.SupportsLongCacheRetention = false
}

// vendorOf knows a server by its domain, whatever the user named the provider.
func vendorOf(model *loop.Model) string {
	if model.API == APIMistral {
		return "mistral"
	}
	base, err := url.Parse(model.BaseURL)
	if err != nil {
		return model.Provider
	}
	labels := strings.Split(strings.ToLower(base.Hostname()), ".")
	domain := strings.Join(labels[max(0, len(labels)-2):], ".")
	switch domain {
	case "openai.com", "huggingface.co", "openrouter.ai", "deepseek.com", "mistral.ai", "cerebras.ai",
		"together.ai", "together.xyz", "nvidia.com":
		return labels[len(labels)-2]
	case "x.ai":
		return "xai"
	case "z.ai", "bigmodel.cn":
		return "zai"
	case "moonshot.ai", "moonshot.cn":
		return "moonshotai"
	}
	return model.Provider
}
