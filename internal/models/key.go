package models

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"tau/internal/secret"
	"tau/internal/settings"
)

// literal escapes text so that [settings.ResolveValue] returns it as it is.
func literal(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "$", "$$"), "!", "$!")
}

// A keySource is a provider's key, still to be resolved, and where it is from.
type keySource struct {
	value      string
	origin     string // a flag, a file or a variable
	isVariable bool
}

func (p *provider) keySource() keySource {
	switch {
	case p.chosen.apiKey != "":
		return keySource{value: literal(p.chosen.apiKey), origin: "--api-key"}
	case p.stored.Key != "":
		return keySource{value: p.stored.Key, origin: "auth.json"}
	case p.entry.APIKey != "":
		return keySource{value: p.entry.APIKey, origin: "models.json"}
	}
	var source keySource
	for name := range strings.FieldsSeq(p.keyVariables) {
		if source.value == "" {
			source = p.variableSource(name)
		}
	}
	// Beside a gateway's address, the token is the gateway's and the key the vendor's.
	token := p.variableSource(p.tokenVariable)
	if token.value != "" && (source.value == "" || p.getenv(p.urlVariable) != "") {
		return token
	}
	return source
}

func (p *provider) variableSource(name string) keySource {
	return keySource{value: literal(strings.TrimSpace(p.getenv(name))), origin: name, isVariable: true}
}

// keyVariable is the variable to advise, or "".
func (p *provider) keyVariable() string {
	name, _, _ := strings.Cut(p.keyVariables, " ")
	return name
}

// signs reports whether p can do without a key, by signing requests with an AWS access key.
func (p *provider) signs() bool {
	return p.id == bedrockID && (p.getenv("AWS_ACCESS_KEY_ID") != "" || p.getenv("AWS_SECRET_ACCESS_KEY") != "")
}

// lacksKey is the cheap part of checkKey.
func (p *provider) lacksKey() bool {
	return (p.hosted() || p.stored.Type == "oauth") && p.keySource().value == "" && !p.signs()
}

// key returns the API key, which is "" for a server that needs none.
func (p *provider) key(ctx context.Context) (string, error) {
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

func (p *provider) keyAdvice() string {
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

// resolve returns what a key or header value stands for, fit for a header.
func (p *provider) resolve(ctx context.Context, value string) (string, error) {
	text, err := settings.ResolveValue(ctx, value, p.getenv)
	text = strings.TrimSpace(text)
	if p.id == bedrockID && strings.HasPrefix(text, "{") {
		text = strings.Join(strings.Fields(text), " ") // the AWS command prints its JSON on several lines
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("it has a line break or control character in it")
	}
	return text, err
}

// known returns what a value stands for, or "" if that takes a command or fails.
func (p *provider) known(value string) string {
	if value == "" || settings.IsCommand(value) {
		return ""
	}
	text, _ := settings.ResolveValue(context.Background(), value, p.getenv) // reported when it is needed
	return strings.TrimSpace(text)
}

// checkKey is key without running a command, which is assumed to work.
func (p *provider) checkKey() error {
	if settings.IsCommand(p.keySource().value) {
		return nil
	}
	_, err := p.key(context.Background())
	return err
}

func (p *provider) hasKey() bool { return !p.lacksKey() && p.checkKey() == nil }

// learnSecrets adds every secret that is known without running a command, in
// use or not: a tool may print any of them.
func (p *provider) learnSecrets(secrets *secret.Set) {
	secrets.Add(p.chosen.apiKey)
	secrets.Add(p.known(p.stored.Key))
	secrets.Add(p.known(p.entry.APIKey))
	secrets.Add(p.stored.Access)
	secrets.Add(p.stored.Refresh)
	addVariables := func(names string) {
		for name := range strings.FieldsSeq(names) {
			secrets.Add(strings.TrimSpace(p.getenv(name)))
		}
	}
	addVariables(p.keyVariables)
	addVariables(p.tokenVariable)
	if p.id == bedrockID {
		addVariables("AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN")
	}
	secrets.AddPublic(p.getenv(p.urlVariable), p.chosen.baseURL)
	if p.entry.id == "" {
		return
	}

	var public []string
	for _, entry := range p.entry.withModels() {
		for name, value := range entry.Headers {
			secrets.AddNamed(name, p.known(value))
		}
		public = append(public, entry.ID, entry.BaseURL)
	}
	secrets.AddPublic(public...)
}

func (r *Registry) changedLocked(p *provider) {
	p.learnSecrets(r.config.Secrets)
	p.served = nil
	r.clients = clientCache{}
}
