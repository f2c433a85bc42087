package models

import (
	"fmt"

	"tau/loop/provider"
)

// CustomProvider is the provider of a server given by --base-url alone.
const CustomProvider = "custom"

// A builtin is what tau knows of a provider with no configuration. The catalog has the API
// and the address of each model of a hosted provider.
type builtin struct {
	id           string
	defaultModel string

	keyVariables  string // separated by spaces; the first that is set counts
	tokenVariable string // holds a bearer token
	urlVariable   string // names another address

	local    bool   // needs no key, and serves whatever its owner installed
	localURL string // where it listens by default
	cloud    cloudAPI
}

// hosted reports whether b is a provider in the catalog.
func (b *builtin) hosted() bool { return b.defaultModel != "" && !b.local }

// usualEndpoint returns the API and the address for a model that is not in the catalog, if b has any.
func (b *builtin) usualEndpoint() (api, baseURL string) {
	switch {
	case b.local:
		return provider.APIChat, b.localURL
	case b.hosted():
		m := catalogModel(b.id, b.defaultModel)
		return m.API, m.BaseURL
	}
	return "", ""
}

const (
	ollamaID   = "ollama"
	llamaCppID = "llama.cpp"
	bedrockID  = "amazon-bedrock"
)

// mainProviders rank first, in this order. Then come the user's own,
// moreProviders and clouds.
var mainProviders = [...]builtin{
	{
		id: "anthropic", defaultModel: "claude-opus-5-5", keyVariables: "ANTHROPIC_API_KEY",
		urlVariable: "ANTHROPIC_BASE_URL", tokenVariable: "ANTHROPIC_AUTH_TOKEN",
	},
	{id: "openai", defaultModel: "gpt-6.2-sol", keyVariables: "OPENAI_API_KEY", urlVariable: "OPENAI_BASE_URL"},
	{id: "deepseek", defaultModel: "deepseek-v4-pro", keyVariables: "DEEPSEEK_API_KEY"},
	{id: "google", defaultModel: "gemini-4-argon", keyVariables: "GEMINI_API_KEY"},
	{id: "openrouter", defaultModel: "moonshotai/kimi-k2.7-code", keyVariables: "OPENROUTER_API_KEY"},
	{id: "xai", defaultModel: "grok-4.7", keyVariables: "XAI_API_KEY"},
	{id: "groq", defaultModel: "openai/gpt-oss-120b", keyVariables: "GROQ_API_KEY"},
	{id: "cerebras", defaultModel: "gpt-oss-120b", keyVariables: "CEREBRAS_API_KEY"},
	{id: "mistral", defaultModel: "mistral-medium-latest", keyVariables: "MISTRAL_API_KEY"},
	{id: "huggingface", defaultModel: "moonshotai/Kimi-K2.7-Code", keyVariables: "HF_TOKEN"},
	{id: "together", defaultModel: "moonshotai/Kimi-K3", keyVariables: "TOGETHER_API_KEY"},
	{id: ollamaID, local: true, localURL: "http://localhost:11434/v1", urlVariable: "OLLAMA_HOST"},
	{
		id: llamaCppID, local: true,
		localURL: "http://127.0.0.1:8080/v1", keyVariables: "LLAMA_API_KEY", urlVariable: "LLAMA_BASE_URL",
		defaultModel: "default", // a server with one model ignores the name
	},
}

var clouds = [...]builtin{
	{
		id: "azure", defaultModel: "gpt-6.2-sol", cloud: azure{},
		keyVariables: "AZURE_OPENAI_API_KEY", tokenVariable: "AZURE_OPENAI_AD_TOKEN",
	},
	{
		id: "google-vertex", defaultModel: "gemini-4-argon", cloud: vertex{},
		keyVariables: "GOOGLE_CLOUD_API_KEY", tokenVariable: "CLOUDSDK_AUTH_ACCESS_TOKEN",
	},
	{
		id: bedrockID, defaultModel: "anthropic.claude-opus-5-5", cloud: bedrock{},
		keyVariables: "AWS_BEARER_TOKEN_BEDROCK", urlVariable: "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
	},
}

// unsupportedProvider explains a provider of Pi's that tau cannot reach, or returns nil.
func unsupportedProvider(id string) error {
	switch id {
	case "openai-codex", "github-copilot", "google-ai-ultra", "radius":
		return fmt.Errorf("provider %s: tau does not support subscription logins (OAuth)", id)
	}
	return nil
}
