package models

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"tau/internal/settings"
)

// escapeValue escapes text so that [settings.ResolveValue] returns it as it is.
func escapeValue(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "$", "$$"), "!", "$!")
}

// A keySource is a provider's key, still to be resolved, and where it is from.
type keySource struct {
	value      string
	origin     string // a flag, a file or a variable
	isVariable bool
}

// keySource returns the first key that is set: from --api-key, auth.json, models.json, and last the environment.
func (p *providerInfo) keySource() keySource {
	switch {
	case p.chosen.apiKey != "":
		return keySource{value: escapeValue(p.chosen.apiKey), origin: "--api-key"}
	case p.stored.Key != "":
		return keySource{value: p.stored.Key, origin: "auth.json"}
	case p.entry.APIKey != "":
		return keySource{value: p.entry.APIKey, origin: "models.json"}
	}
	key, name := p.firstVariable(strings.Fields(p.keyVariables)...)
	// Beside a gateway's address, the token is the gateway's and the key the vendor's.
	if token := p.variable(p.tokenVariable); token != "" && (key == "" || p.variable(p.urlVariable) != "") {
		key, name = token, p.tokenVariable
	}
	return keySource{value: escapeValue(key), origin: name, isVariable: true}
}

// usesToken reports whether p's key is the bearer token in its token variable.
func (p *providerInfo) usesToken() bool {
	return p.tokenVariable != "" && p.keySource().origin == p.tokenVariable
}

// keyVariable is the variable to advise, or "".
func (p *providerInfo) keyVariable() string {
	name, _, _ := strings.Cut(p.keyVariables, " ")
	return name
}

// hasAWSAccessKey reports whether p can do without a key, by signing requests with an AWS access key.
func (p *providerInfo) hasAWSAccessKey() bool {
	return p.id == bedrockID && p.variable("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") != ""
}

// lacksKey is the cheap part of checkKey.
func (p *providerInfo) lacksKey() bool {
	return (p.hosted() || p.stored.Type == "oauth") && p.keySource().value == "" && !p.hasAWSAccessKey()
}

// key returns the API key, which is "" for a server that needs none.
func (p *providerInfo) key(ctx context.Context) (string, error) {
	switch {
	case p.lacksKey() && p.stored.Type == "oauth":
		return "", fmt.Errorf("no API key for %s: auth.json has a subscription login (OAuth), "+
			"which tau does not support; %s", p.id, p.keyAdvice())
	case p.lacksKey():
		return "", fmt.Errorf("no API key for %s: %s", p.id, p.keyAdvice())
	}
	source := p.keySource()
	key, err := p.resolve(ctx, source.value)
	if err == nil && strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }) {
		err = errors.New("it has a character that is not ASCII, perhaps a pasted quote or an invisible space")
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the API key for %s from %s: %w", p.id, source.origin, err)
	}
	return key, nil
}

func (p *providerInfo) keyAdvice() string {
	switch {
	case p.keyVariables == "":
		return "pass --api-key"
	case p.id == bedrockID:
		return "set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; " +
			`for a profile, save "!aws configure export-credentials" as the key in auth.json`
	case p.id == "google-vertex":
		return `set GOOGLE_CLOUD_API_KEY, or save "!gcloud auth print-access-token" as the key in auth.json`
	}
	return "set " + p.keyVariable() + ", or pass --api-key"
}

// commandOutputs holds what the commands for a provider's key and headers have printed, so that each runs once.
type commandOutputs struct {
	byCommand sync.Map
	wereSent  atomic.Bool // until then they are too new to have expired
}

// resolve expands the variables in a key or header value, or runs its command.
func (p *providerInfo) resolve(ctx context.Context, value string) (string, error) {
	if text, ran := p.commands.byCommand.Load(value); ran {
		return text.(string), nil
	}
	text, err := settings.ResolveValue(ctx, value, p.getenv)
	text = strings.TrimSpace(text)
	if p.id == bedrockID && strings.HasPrefix(text, "{") {
		text = strings.Join(strings.Fields(text), " ") // the AWS command prints its JSON on several lines
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("it has a line break or control character in it")
	}
	if err == nil && settings.IsCommand(value) {
		p.commands.byCommand.Store(value, text)
	}
	return text, err
}

// knownValue returns the resolved value, or "" if that takes a command or fails.
func (p *providerInfo) knownValue(value string) string {
	if value == "" || settings.IsCommand(value) {
		return ""
	}
	text, _ := settings.ResolveValue(context.Background(), value, p.getenv) // reported when it is needed
	return strings.TrimSpace(text)
}

// checkKey is key without running a command, which is assumed to work.
func (p *providerInfo) checkKey() error {
	if settings.IsCommand(p.keySource().value) {
		return nil
	}
	_, err := p.key(context.Background())
	return err
}

func (p *providerInfo) hasKey() bool { return !p.lacksKey() && p.checkKey() == nil }

// registerSecrets adds every secret that is known without running a command, in
// use or not: a tool may print any of them.
func (p *providerInfo) registerSecrets() {
	secrets := p.config.Secrets
	secrets.Add(p.chosen.apiKey)
	secrets.Add(p.knownValue(p.stored.Key))
	secrets.Add(p.knownValue(p.entry.APIKey))
	secrets.Add(p.stored.Access)
	secrets.Add(p.stored.Refresh)
	for name := range strings.FieldsSeq(p.keyVariables + " " + p.tokenVariable) {
		secrets.Add(p.variable(name))
	}
	if p.id == bedrockID {
		secrets.Add(p.variable("AWS_SECRET_ACCESS_KEY"))
		secrets.Add(p.variable("AWS_SESSION_TOKEN"))
	}
	secrets.AddFoundIn(p.getenv(p.urlVariable) + " " + p.chosen.baseURL)
	if p.entry.id == "" {
		return
	}
	for _, entry := range p.entry.withModels() {
		for name, value := range entry.Headers {
			secrets.AddNamed(name, p.knownValue(value))
		}
		secrets.AddFoundIn(entry.BaseURL)
	}
}

func (p *providerInfo) credentialsChanged() {
	p.registerSecrets()
	p.served = nil
	p.commands = new(commandOutputs)
}

// A credential is one provider's entry in auth.json.
type credential struct {
	Type string            `json:"type"` // "api_key" or "oauth"
	Key  string            `json:"key,omitempty"`
	Env  map[string]string `json:"env,omitempty"` // outranks the environment

	// A subscription's tokens are read only to be masked.
	Access  string `json:"access,omitempty"`
	Refresh string `json:"refresh,omitempty"`
}

func (r *Registry) authPath() string { return filepath.Join(r.config.AgentDir, "auth.json") }

func readAuthFile(path string) (map[string]*credential, error) {
	var stored map[string]*credential
	if err := settings.Optional(settings.ReadJSON(path, &stored)); err != nil {
		return nil, err
	}
	if len(stored) > maxProviders {
		return nil, fmt.Errorf("%s: more than the limit of %d providers", path, maxProviders)
	}
	return stored, nil
}

// KeyProviders lists the providers that take an API key.
func (r *Registry) KeyProviders() []string {
	return r.providerIDs(func(p *providerInfo) bool { return p.hosted() || len(p.entry.Models) > 0 || p.entry.Local })
}

// SaveKey stores a key, or a $VAR or !command that gives it, in auth.json and
// uses it from now on.
func (r *Registry) SaveKey(providerID, key string) error {
	key = strings.TrimSpace(key)
	if key == "" || strings.ContainsFunc(key, unicode.IsControl) {
		return errors.New("an API key is one line of text")
	}
	return r.storeKey(providerID, key)
}

// RemoveKey takes a provider's API key out of auth.json. The entry's variables stay.
func (r *Registry) RemoveKey(providerID string) error { return r.storeKey(providerID, "") }

// storeKey replaces a provider's key in auth.json, or removes it if key is "".
func (r *Registry) storeKey(providerID, key string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, err := r.requireLocked(providerID)
	if err != nil {
		return err
	}
	if key == "" && p.stored.Key == "" {
		return fmt.Errorf("%s has no API key for %s", r.authPath(), providerID)
	}
	stored := new(credential)
	var member any // nil removes it
	if key != "" || len(p.stored.Env) > 0 {
		stored = &credential{Type: "api_key", Key: key, Env: p.stored.Env}
		member = stored
	}
	if err := settings.SetMember(r.authPath(), p.id, member); err != nil {
		return err
	}
	p.stored = stored
	if key != "" {
		p.chosen.apiKey = "" // or the flag would outrank the new key
	}
	p.credentialsChanged()
	return nil
}

// SavedKeys lists the providers that have an API key in auth.json.
func (r *Registry) SavedKeys() []string {
	return r.providerIDs(func(p *providerInfo) bool { return p.stored.Key != "" })
}

func (r *Registry) providerIDs(wanted func(*providerInfo) bool) (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range filter(r.providers, wanted) {
		ids = append(ids, p.id)
	}
	return ids
}
