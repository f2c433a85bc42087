package provider

// A cause is the reason that a server refused a request.
type cause string

const (
	unknownCause cause = ""
	unexplained  cause = "unexplained" // the server says that the request is bad, but not why
	badRequest   cause = "bad request" // no change that the client can make would help

	busy           cause = "busy"
	inputRateLimit cause = "input rate limit" // busy, and {limit} input tokens are allowed in a minute
	transient      cause = "transient"
	brokenCall     cause = "broken call" // the server could not parse a tool call that the model wrote
	quotaSpent     cause = "quota spent"
	zeroQuota      cause = "zero quota" // the plan does not include the model
	filtered       cause = "filtered"
	badKey         cause = "bad key"

	overflow        cause = "overflow"
	overflowWithCap cause = "overflow with cap" // the input and the output cap together are over {limit}
	capTooHigh      cause = "cap too high"
	capOverCredit   cause = "cap over credit"

	badImage      cause = "bad image"
	tooManyImages cause = "too many images"
	noImages      cause = "no images"

	badField         cause = "bad field " // the message has {field}, or the row adds the names that may be meant
	badSchema        cause = "bad schema" // of a tool
	repeatedRole     cause = "repeated role"
	noDeveloperRole  cause = "no developer role"
	noSystemRole     cause = "no system role"
	staleSignature   cause = "stale signature"
	missingSignature cause = "missing signature"
)

// A knownError is something that real servers are known to send. Add a row only with a server to name.
type knownError struct {
	cause cause
	// overrides is a status that has a meaning of its own, but that these servers use for this cause too.
	// Under any other such status, the row is ignored.
	overrides int
	servers   string
	text      string
}

// anyServer stands in a row whose words are too common to belong to one server.
const anyServer = "any"

// knownCodes holds values of an error's code, type or status field.
var knownCodes = [...]knownError{
	{brokenCall, 0, "Groq", "tool_use_failed"},
	{brokenCall, 0, "Groq", "output_parse_failed"},
	{quotaSpent, 429, "OpenAI", "insufficient_quota"},
	{quotaSpent, 429, "OpenAI", "credit_balance_exhausted"},
	{quotaSpent, 429, "OpenAI, Anthropic", "spend_limit_"},
	{quotaSpent, 429, "OpenAI", "usage_limit_exceeded"},
	{quotaSpent, 429, "OpenCode", "UsageLimitError"},
	{quotaSpent, 429, "Moonshot", "exceeded_current_quota_error"},
	{quotaSpent, 0, "Anthropic", "billing_error"},
	{filtered, 0, "Azure", "content_filter"},
	{filtered, 0, "OpenAI", "content_policy_violation"},
	{filtered, 0, "OpenAI", "invalid_prompt"},
	{filtered, 0, "DashScope", "data_inspection_failed"},
	{badKey, 0, "OpenAI", "invalid_api_key"},
	{overflow, 0, "OpenAI, Cerebras", "context_length_exceeded"},
	{overflow, 500, "llama.cpp", "exceed_context_size_error"},
	{overflow, 0, "Anthropic", "request_too_large"},
	{staleSignature, 0, "OpenAI", "invalid_encrypted_content"},
}

// knownMessages holds parts of error messages. The first row that matches decides.
//
// Case and quotation marks are ignored, a space stands for any white space or none, and * for a short stretch of
// text. {limit}, {input} and {total} capture numbers, where total is the input plus the output cap. {over} captures
// the first number over the limit, and {field} the path of a field in the request.
//
// The sources are the recorded streams, the vendors' SDKs, the text in llama-server and Ollama, Pi's own list, and
// errors quoted in public repositories. Only llama.cpp and Ollama have been run.
var knownMessages = [...]knownError{
	// These go on to quote the model or the request, which could say anything, so they come first.
	{brokenCall, 500, "Ollama", "error parsing tool call"},
	{brokenCall, 500, "llama.cpp", "failed to parse tool call"},
	{brokenCall, 500, "llama.cpp", "failed to parse input at pos"},
	{badSchema, 500, "llama.cpp", "JSON schema conversion failed"},
	{badSchema, 500, "llama.cpp", "failed to parse grammar"},
	{badSchema, 0, "Ollama", "cannot unmarshal*tools.function.parameters"},
	{badSchema, 0, "Anthropic", "property keys should match pattern"},
	{badSchema, 0, "Anthropic", "input_schema: JSON schema is invalid"},
	{badSchema, 0, "OpenAI", "invalid schema for function"},
	{badField, 0, "Fireworks", "extra inputs are not permitted, field: {field}"},
	{badField, 0, "Mistral", "{field}], msg: extra inputs are not permitted"},
	{badField, 0, "vLLM", "{field}), msg: extra inputs are not permitted"},
	{badField, 0, "Anthropic", "{field}: extra inputs are not permitted"},

	{capOverCredit, 402, "OpenRouter", "can only afford {limit}"},
	{quotaSpent, 429, "z.ai, Moonshot", "insufficient balance"},
	{quotaSpent, 429, "xAI", "spending limit"},
	{quotaSpent, 403, "xAI", "spending limit"},
	{quotaSpent, 429, "Gemini", "credits are depleted"},
	{quotaSpent, 403, "OpenRouter", "key limit exceeded"},
	{quotaSpent, 0, "Anthropic", "credit balance is too low"},
	{quotaSpent, 0, "Anthropic", "reached your specified*API usage limits"},
	{zeroQuota, 429, "Gemini", ", limit: 0"},
	{zeroQuota, 429, "OpenAI", ": limit 0, requested"},
	{filtered, 0, "Anthropic", "content filtering policy"},
	{filtered, 403, "OpenRouter", "input was flagged"},
	{badKey, 0, "OpenAI, xAI", "incorrect API key"},
	{badKey, 0, "Gemini", "API key not valid"},

	// Rate limits. A request that is larger than a whole minute's allowance would wait in vain.
	{capTooHigh, 429, "Groq", "output tokens per minute*: limit {limit}, requested"},
	{overflowWithCap, 429, "OpenAI", "tokens per min*: limit {limit}, requested {total}"},
	{overflowWithCap, 413, "Groq", "tokens per min*: limit {limit}, requested {total}"},
	{inputRateLimit, 429, "Anthropic", "of {limit} input tokens per minute"},
	{inputRateLimit, 429, "Gemini", "input_token_count, limit: {limit}"},
	{busy, 413, anyServer, "rate limit"},
	{busy, 0, "Bedrock", "too many tokens, please wait"},
	{busy, 0, "Bedrock", "ThrottlingException"},

	{overflowWithCap, 0, "Anthropic", "exceed context limit: {input} + * > {limit}"},
	{overflowWithCap, 0, "vLLM", "context length is {limit} tokens and your request has {input} input"},
	{overflowWithCap, 0, "vLLM", "context length is {limit} tokens. however*prompt contains at least {input}"},
	{overflowWithCap, 0, "OpenRouter, vLLM", "context length is {limit} tokens. however, you requested*{total}"},
	{overflowWithCap, 0, "SGLang", "context length of {limit} tokens. you requested a total of {total}"},
	{overflowWithCap, 0, "TGI, Together", "max_new_tokens must be <= {limit}. given: {input}"},
	{overflowWithCap, 413, "Cloudflare", "output tokens ({total}) exceeded this model context window limit ({limit})"},
	{overflowWithCap, 0, "Moonshot", "exceeded model token limit: {limit} (requested: {total})"},

	{capTooHigh, 0, "OpenAI", "supports at most {limit} completion tokens"},
	{capTooHigh, 0, "Anthropic", "> {limit}, which is the maximum allowed number of output tokens"},
	{capTooHigh, 0, "DeepSeek, DashScope", "range of max_tokens*[1, {limit}]"},
	{capTooHigh, 0, "Groq", "max_*tokens*less than or equal to {limit}"},
	{capTooHigh, 0, "Vertex", "maxOutputTokens value*to {over} (exclusive)"},
	{capTooHigh, 0, "Bedrock", "maximum tokens you requested exceeds the model limit of {limit}"},
	{capTooHigh, 0, "Ollama's cloud", "exceeds models maximum output tokens ({limit})"},
	{capTooHigh, 0, "vLLM", "cannot be greater than max_model_len*{limit}"},
	{capTooHigh, 0, "z.ai", "max_tokens*范围[1, {limit}]"},

	{overflow, 0, "Anthropic", "prompt is too long: * > {limit}"},
	{overflow, 0, "Ollama's cloud", "prompt is too long*maximum context length: {limit}"},
	{overflow, 0, "Anthropic", "prompt is too long"},
	{overflow, 0, "z.ai, Ollama", "prompt too long"},
	{overflow, 0, "z.ai", "prompt exceeds max length"},
	{overflow, 0, "OpenRouter, vLLM", "maximum context length is {limit}"},
	{overflow, 0, "OpenAI", "tokens exceed the configured limit of {limit}"},
	{overflow, 0, "OpenAI", "content: string too long"},
	{overflow, 0, "Gemini", "input token count*exceeds the maximum number of tokens allowed*{limit}"},
	{overflow, 0, "Gemini", "input token count*exceeds the maximum"},
	{overflow, 0, "Vertex", "input token count is*only supports up to {limit}"},
	{overflow, 0, "xAI", "maximum prompt length is {limit}"},
	{overflow, 0, "Cerebras", "current length is*while limit is {limit}"},
	{overflow, 0, "Groq", "reduce the length of the messages"},
	{overflow, 0, "Mistral", "too large for model with {limit} maximum context length"},
	{overflow, 0, "Bedrock", "input is too long"},
	{overflow, 0, "Bedrock", "too many total text bytes"},
	{overflow, 0, "Together", "longer than the models context length ({limit}"},
	{overflow, 0, "OpenRouter", "exceeds the maximum allowed input length of {limit}"},
	{overflow, 0, "Copilot", "prompt token count of*exceeds the limit of {limit}"},
	{overflow, 0, "Moonshot", "exceeded model token limit: {limit}"},
	{overflow, 401, "Kimi", "supports only*K context"},
	{overflow, 0, "DashScope", "range of input length should be"},
	{overflow, 0, "Volcengine", "exceed max message tokens"},
	{overflow, 0, "Cohere", "too many tokens:"},
	{overflow, 0, "OpenCode", "decoded body exceeds"},
	{overflow, 0, "DS4", "but the configured context size is {limit}"},
	{overflow, 0, "TGI", "inputs must have less than {over} tokens"},
	{overflow, 0, "vLLM", "longer than the maximum model length of {limit}"},
	{overflow, 0, "vLLM, NVIDIA", "tokens must be at least 1, got -"},
	{overflow, 0, "LM Studio", "loaded with context length of only {limit}"},
	{overflow, 0, "LM Studio, Together", "than the*context length"},
	{overflow, 0, "llama-cpp-python", "exceed context window of {limit}"},
	{overflow, 500, "llama.cpp", "exceeds the available context size ({limit}"},
	{overflow, 500, "llama.cpp", "exceeds the available context size"},
	{overflow, 500, "llama.cpp", "context size has been exceeded"},
	{overflow, 0, "LiteLLM, SGLang", "exceeds*maximum context length*{limit}"},
	{overflow, 0, "LiteLLM, MiniMax", "context window exceed"},
	{overflow, 0, "OpenAI, Ollama", "exceeds the context"},

	{missingSignature, 0, "Gemini", "missing a thought_signature"},
	{staleSignature, 0, "Gemini", "thought signature"},
	{staleSignature, 0, "Anthropic", "bound to a different conversation"},
	{staleSignature, 0, "Anthropic", "invalid signature in thinking block"},
	{staleSignature, 0, "Anthropic", "thinking.signature: field required"},
	{staleSignature, 0, "OpenAI", "encrypted content*could not be"},
	{staleSignature, 0, "OpenAI", "items are not persisted"},

	// llama.cpp answers 500 when the model's chat template raises an error.
	{repeatedRole, 500, "Gemma's and Mistral's templates, Bedrock", "must alternate"},
	{repeatedRole, 0, "Perplexity", "should alternate"},
	{repeatedRole, 0, "DeepSeek", "successive user or assistant messages"},
	{repeatedRole, 0, "Mistral", "unexpected role user after role"},
	{noSystemRole, 500, "Gemma's template", "system role not supported"},
	{noSystemRole, 500, "Mistral's template", "only user and assistant roles"},
	{noSystemRole, 0, "Gemini", "developer instruction is not enabled"},
	{noSystemRole, 0, "OpenAI", "role does not support"},
	{noSystemRole, 0, "Bedrock", "support system messages"},
	{noDeveloperRole, 500, "Qwen's template", "unexpected message role"},
	{noDeveloperRole, 0, "DeepSeek", "unknown variant developer"},
	{noDeveloperRole, 0, "DashScope", "developer is not one of"},
	{noDeveloperRole, 0, "Mistral", "input tag developer"},

	{badField, 0, "OpenAI, Azure", "unrecognized request argument*supplied: {field}"},
	{badField, 0, "OpenAI", "unknown parameter: {field}"},
	{badField, 0, "OpenAI", "unsupported parameter: {field}"},
	{badField, 0, "OpenAI", "unsupported value: {field}"},
	{badField, 0, "Gemini", "unknown name {field}"},
	{badField, 0, "Groq", "property {field} is unsupported"},
	{badField, 0, "Groq", "{field} is not supported with this model"},
	{badField, 0, "xAI", "does not support parameter {field}"},
	{badField, 0, "xAI", "argument not supported*: {field}"},
	{badField, 0, "LiteLLM", "does not support parameters: [{field}"},
	{badField, 0, anyServer, "unknown field {field}"},
	{badField + "reasoning_effort", 0, "Ollama", "does not support thinking"},
	{badField + "thinkingLevel", 0, "Gemini", "thinking level is not supported"},
	{badField + "thinkingConfig reasoning_effort", 0, "Vertex", "thinking is not"},
	{badField + "summary", 0, "OpenAI", "verified to generate reasoning summaries"},
	{badField + fieldCacheControl, 403, "Bedrock", "did not allow prompt caching"},
	{badField + fieldUpdates, 0, "Anthropic", "unexpected role system"},
	{badField + fieldUpdates, 0, "OpenAI", "invalid value: additional_tools"},
	{badField + fieldUpdates, 0, "OpenAI", "invalid value: configuration_update"},
	{badField + headerBeta, 0, "Anthropic", "for the anthropic-beta header"},
	{badField + headerBeta, 0, "Bedrock", "invalid beta flag"},

	{tooManyImages, 0, "Anthropic", "too much media*> {limit}"},
	{tooManyImages, 0, "Anthropic", "too many images and documents*> {limit}"},
	{tooManyImages, 0, "Meta", "images, exceeding the maximum of {limit}"},
	{tooManyImages, 0, "vLLM", "at most {limit} image"},
	{tooManyImages, 0, "Groq", "supports up to {limit} images"},
	{tooManyImages, 0, "Cloudflare", "too many images"},
	{noImages, 500, "llama.cpp", "image input is not supported"},
	{noImages, 500, "Ollama", "missing data required for image input"},
	{noImages, 0, "OpenRouter, Ollama", "support image input"},
	{noImages, 0, "LM Studio", "does not support images"},
	{noImages, 0, "OpenAI", "image_url is only supported by certain models"},
	{noImages, 0, "DeepSeek", "unknown variant image_url"},
	{noImages, 0, "vLLM", "not a multimodal model"},
	{noImages, 0, "Groq", "content must be a string"},
	{badImage, 500, "llama.cpp", "failed to load image"},
	{badImage, 0, "Gemini", "unsupported MIME type"},
	{badImage, 0, anyServer, "image"},

	{unexplained, 0, "Gemini", "request contains an invalid argument"},
	{badRequest, 0, "LM Studio", "unexpected endpoint or method"},
	{badRequest, 0, anyServer, "model*does not exist"},
}

// These are the reasons for which a reply ends, in lower case and without underscores.
// Gateways pass on the words of their backends, so any API may bring any of them.
const (
	normalStops = "stop toolcalls functioncall " + // OpenAI, Gemini
		"endturn stopsequence pauseturn tooluse " + // Anthropic
		"end eos eostoken eosfound " + // Together, TGI, LM Studio
		"complete completed toolcall finishreasonstop" // Cohere, Responses, Vertex
	lengthStops = "length maxtokens maxoutputtokens " + // OpenAI, Anthropic, Gemini
		"modellength continuation" // Mistral, Gemini
	overflowStops  = "modelcontextwindowexceeded" // Anthropic, z.ai
	transientStops = "error networkerror " +      // OpenRouter, Mistral, z.ai
		"malformedresponse malformedfunctioncall unexpectedtoolcall toomanytoolcalls " + // Gemini
		"insufficientsystemresource" // DeepSeek
	filterStops = "contentfilter refusal sensitive " + // OpenAI, Anthropic, z.ai
		"safety recitation blocklist prohibitedcontent spii imagesafety " + // Gemini
		"imageprohibitedcontent imagerecitation escalation modelarmor"
)
