package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"tau/loop"
)

// compat holds the switches for a server's quirks. A model's Compat sets them by
// these names, with a lower-case first letter; docs/wire.md explains each.
type compat struct {
	vendor string // whose server it is, if known

	SupportsDeveloperRole      bool
	SupportsStrictMode         bool
	SupportsLongCacheRetention bool
	SendSessionAffinityHeaders bool
	SessionAffinityFormat      string
	PromptCacheKeyMode         string

	// Chat completions.
	SupportsStore                               bool
	SupportsReasoningEffort                     bool
	SupportsUsageInStreaming                    bool
	SupportsFinishReason                        bool
	RequiresToolResultName                      bool
	RequiresAssistantAfterToolResult            bool
	RequiresNonNullAssistantContent             bool
	RequiresThinkingAsText                      bool
	RequiresToolsWithToolHistory                bool
	RequiresReasoningContentOnAssistantMessages bool
	MaxTokensField                              string
	ThinkingFormat                              string
	ThinkingTokenBudgetField                    string
	ChatTemplateKwargs                          json.RawMessage
	CacheControlFormat                          string
	OpenRouterRouting                           json.RawMessage

	// Responses.
	SupportsMaxOutputTokens         bool
	SupportsExplicitPromptCacheMode bool

	// Anthropic.
	ForceAdaptiveThinking           bool
	SupportsMidConvoEffort          bool
	SupportsEagerToolInputStreaming bool
	SupportsCacheControlOnTools     bool
	AllowEmptySignature             bool
}

// compatOf returns the defaults for the model's server, overridden by its Compat.
func compatOf(model *loop.Model) (compat, error) {
	c := defaultCompat(model)
	if len(model.Compat) == 0 {
		return c, nil
	}
	err := json.Unmarshal(model.Compat, &c)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return c, fmt.Errorf("compat.%s must be a %s", strings.ToLower(wrong.Field[:1])+wrong.Field[1:], wrong.Type)
	} else if err != nil {
		return c, errors.New("compat must be a JSON object")
	}
	if c.MaxTokensField != "max_tokens" && c.MaxTokensField != "max_completion_tokens" {
		return c, errors.New("compat.maxTokensField must be max_tokens or max_completion_tokens")
	}
	if strings.ContainsFunc(c.ThinkingTokenBudgetField, isNotNameRune) {
		return c, errors.New("compat.thinkingTokenBudgetField must be a plain field name")
	}
	if !knownThinkingFormat(c.ThinkingFormat) {
		return c, fmt.Errorf("compat.thinkingFormat %q is not supported", c.ThinkingFormat)
	}
	return c, nil
}

func defaultCompat(model *loop.Model) compat {
	c := compat{
		vendor:        vendorOf(model),
		SupportsStore: true, SupportsReasoningEffort: true, SupportsUsageInStreaming: true, SupportsFinishReason: true,
		SupportsMaxOutputTokens: true, SupportsEagerToolInputStreaming: true, SupportsCacheControlOnTools: true,
		SupportsLongCacheRetention: true, SupportsDeveloperRole: model.API == APIResponses, SendSessionAffinityHeaders: model.API == APIResponses,
		MaxTokensField: "max_completion_tokens", ThinkingFormat: "openai", SessionAffinityFormat: "openai",
	}
	switch c.vendor {
	case "openai":
		c.SupportsDeveloperRole, c.PromptCacheKeyMode = true, "enabled"
	case "huggingface":
		c.SupportsStrictMode = true
	case "openrouter":
		c.ThinkingFormat, c.SendSessionAffinityHeaders, c.SessionAffinityFormat = "openrouter", true, "openrouter"
		if strings.HasPrefix(model.ID, "anthropic/") {
			c.CacheControlFormat = "anthropic"
		}
	case "deepseek":
		c.SupportsStore, c.MaxTokensField, c.ThinkingFormat = false, "max_tokens", "deepseek"
		c.RequiresReasoningContentOnAssistantMessages = true
	case "mistral":
		c.SupportsStore, c.MaxTokensField, c.ThinkingFormat = false, "max_tokens", "mistral"
		c.SupportsUsageInStreaming, c.SupportsLongCacheRetention, c.PromptCacheKeyMode = false, false, "enabled"
		c.SendSessionAffinityHeaders, c.SessionAffinityFormat = true, "mistral"
		c.RequiresToolResultName, c.RequiresAssistantAfterToolResult = true, true
	case "xai":
		c.SupportsStore, c.SupportsReasoningEffort, c.SupportsLongCacheRetention = false, false, false
	case "cerebras":
		c.SupportsStore = false
	case "together", "zai", "moonshotai", "nvidia", "llama.cpp":
		c.SupportsStore, c.SupportsReasoningEffort, c.SupportsLongCacheRetention = false, false, false
		c.MaxTokensField = "max_tokens"
		switch c.vendor {
		case "together", "zai":
			c.ThinkingFormat = c.vendor
		case "llama.cpp":
			c.ThinkingFormat = "qwen-chat-template"
		}
	case "ollama":
		c.MaxTokensField = "max_tokens"
	}
	return c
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
	switch domain := strings.Join(labels[max(0, len(labels)-2):], "."); domain {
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
