package models

import (
	"fmt"

	wire "tau/loop/provider"
)

// customProvider is the provider of a server given by --base-url alone.
const customProvider = "custom"

// A builtin is what tau knows of a provider with no configuration.
type builtin struct {
	id, api, baseURL string
	keyVariable      string
	defaultModel     string

	local       bool   // needs no key, and serves whatever its owner installed
	urlVariable string // names the server, without /v1
	compat      string
}

// builtins are in the order in which a default is picked.
var builtins = [...]builtin{
	{
		id: "anthropic", api: wire.APIAnthropic, baseURL: "https://api.anthropic.com",
		keyVariable: "ANTHROPIC_API_KEY", defaultModel: "claude-opus-5-5",
	},
	{
		id: "openai", api: wire.APIResponses, baseURL: "https://api.openai.com/v1",
		keyVariable: "OPENAI_API_KEY", defaultModel: "gpt-6.2-sol",
	},
	{
		id: "deepseek", api: wire.APIChat, baseURL: "https://api.deepseek.com",
		keyVariable: "DEEPSEEK_API_KEY", defaultModel: "deepseek-v4-pro",
	},
	{
		id: "google", api: wire.APIGemini, baseURL: "https://generativelanguage.googleapis.com/v1beta",
		keyVariable: "GEMINI_API_KEY", defaultModel: "gemini-4-argon",
	},
	{
		id: "openrouter", api: wire.APIChat, baseURL: "https://openrouter.ai/api/v1",
		keyVariable: "OPENROUTER_API_KEY", defaultModel: "moonshotai/kimi-k2.7-code",
	},
	{
		id: "xai", api: wire.APIResponses, baseURL: "https://api.x.ai/v1",
		keyVariable: "XAI_API_KEY", defaultModel: "grok-4.7",
	},
	{
		id: "groq", api: wire.APIChat, baseURL: "https://api.groq.com/openai/v1",
		keyVariable: "GROQ_API_KEY", defaultModel: "openai/gpt-oss-120b",
	},
	{
		id: "cerebras", api: wire.APIChat, baseURL: "https://api.cerebras.ai/v1",
		keyVariable: "CEREBRAS_API_KEY", defaultModel: "gpt-oss-120b",
	},
	{
		id: "mistral", api: wire.APIMistral, baseURL: "https://api.mistral.ai",
		keyVariable: "MISTRAL_API_KEY", defaultModel: "mistral-medium-latest",
	},
	{
		id: "huggingface", api: wire.APIChat, baseURL: "https://router.huggingface.co/v1",
		keyVariable: "HF_TOKEN", defaultModel: "moonshotai/Kimi-K2.7-Code",
	},
	{
		id: "together", api: wire.APIChat, baseURL: "https://api.together.ai/v1",
		keyVariable: "TOGETHER_API_KEY", defaultModel: "moonshotai/Kimi-K3",
	},
	{
		id: "ollama", api: wire.APIChat, baseURL: "http://localhost:11434/v1", local: true,
		compat: `{"maxTokensField":"max_tokens"}`,
	},
	{
		id: "llama.cpp", api: wire.APIChat, baseURL: "http://127.0.0.1:8080/v1", local: true,
		keyVariable: "LLAMA_API_KEY", urlVariable: "LLAMA_BASE_URL",
		defaultModel: "default", // a server with one model ignores the name
		compat:       `{"maxTokensField":"max_tokens","supportsStore":false,"supportsReasoningEffort":false,"thinkingFormat":"qwen-chat-template"}`,
	},
}

// outOfScope explains a provider of Pi's that tau cannot reach, or returns nil.
func outOfScope(id string) error {
	switch id {
	case "amazon-bedrock":
		return fmt.Errorf("provider %s: tau does not support Amazon Bedrock", id)
	case "google-vertex":
		return fmt.Errorf("provider %s: tau does not support Vertex AI; the provider google serves Gemini", id)
	case "openai-codex", "github-copilot", "google-ai-ultra", "radius":
		return fmt.Errorf("provider %s: tau does not support subscription logins (OAuth)", id)
	}
	return nil
}
