package models

import (
	"fmt"
	"net/url"
	"strings"

	"tau/internal/secret"
	"tau/loop"
)

// A model's address is, in this order: --base-url, models.json, a variable such
// as ANTHROPIC_BASE_URL, and the provider's own.

// completeAddress fills in the parts of an address that depend on the user's account.
// In the catalog, {NAME} stands for that variable.
func (p *providerInfo) completeAddress(address string) (string, error) {
	if p.cloud != nil {
		return p.cloud.baseURL(p, address)
	}
	for p.isFallback && strings.Contains(address, "{") {
		before, rest, _ := strings.Cut(address, "{")
		name, after, _ := strings.Cut(rest, "}")
		value, err := p.addressPart("address", name)
		if err != nil {
			return "", err
		}
		address = before + value + after
	}
	return address, nil
}

// addressPart returns the first of the variables that is set, for use in a host name
// or path. It refuses a value that could send a credential somewhere else.
func (p *providerInfo) addressPart(what string, names ...string) (string, error) {
	value, name := p.firstVariable(names...)
	if value == "" {
		return "", fmt.Errorf("no %s: set %s", what, names[0])
	}
	if url.QueryEscape(value) != value || strings.Contains(value, ".") {
		return "", fmt.Errorf("%s: expected only letters, digits and hyphens", name)
	}
	return value, nil
}

// environmentURL returns the address in the provider's variable, or "" if that
// is unset or must be ignored.
func (p *providerInfo) environmentURL() string {
	address := p.variable(p.urlVariable)
	switch {
	case address == "" || p.hasStoredCredential():
		return ""
	case p.id == ollamaID:
		return ollamaURL(address)
	case p.id == llamaCppID:
		return strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1") + "/v1"
	}
	return address
}

// hasStoredCredential reports whether one of p's credentials comes from a file or a flag. Such a
// credential is never sent to an address from the environment, which may have been set for another program.
func (p *providerInfo) hasStoredCredential() bool {
	if p.id == llamaCppID || p.stored.Env[p.urlVariable] != "" {
		return false // LLAMA_BASE_URL is the usual way to name that server
	}
	for _, entry := range p.entry.withModels() {
		for name, value := range entry.Headers {
			if secret.IsName(name) && !p.isFromEnvironment(value) {
				return true
			}
		}
	}
	source := p.keySource()
	if source.isVariable {
		return p.stored.Env[source.origin] != ""
	}
	return source.value != "" && !p.isFromEnvironment(source.value)
}

// isFromEnvironment reports whether a value only passes on one of the provider's own variables.
func (p *providerInfo) isFromEnvironment(value string) bool {
	text := strings.TrimPrefix(p.knownValue(value), "Bearer ")
	for name := range strings.FieldsSeq(p.keyVariables + " " + p.tokenVariable) {
		if text != "" && text == strings.TrimSpace(p.config.Getenv(name)) {
			return true
		}
	}
	return false
}

// ignoredURLWarning returns a warning if the address variable is set but ignored, and otherwise "".
func (p *providerInfo) ignoredURLWarning(m *loop.Model) string {
	outranked := p.chosen.baseURL != "" || p.entry.BaseURL != "" || p.entry.definition(m.ID).BaseURL != ""
	if outranked || p.variable(p.urlVariable) == "" || !p.hasStoredCredential() {
		return ""
	}
	return fmt.Sprintf("%s is not used, because the credentials for %s are not from the environment; "+
		`to send them there, pass --base-url or set "baseUrl" in models.json`, p.urlVariable, p.id)
}

// RedirectedBy names what sends a provider's requests elsewhere for this process
// only: "--base-url", a variable such as ANTHROPIC_BASE_URL, or "" if nothing does.
func (r *Registry) RedirectedBy(providerID string) string {
	switch p := r.snapshot(providerID); {
	case p.chosen.baseURL != "":
		return "--base-url"
	case p.hosted() && p.entry.BaseURL == "" && p.environmentURL() != "":
		return p.urlVariable
	}
	return ""
}
