package models

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
)

// ollamaDefaultWindow is what Ollama gives a model on a small machine. The window
// that it did give shows only while the model is loaded.
const ollamaDefaultWindow = 4096

// ollamaURL turns OLLAMA_HOST into a base URL, by the rules of Ollama's own
// client: the scheme, the host and the port may each be left out.
func ollamaURL(setting string) string {
	setting = strings.Trim(setting, `"' `)
	scheme, rest, hasScheme := strings.Cut(setting, "://")
	if !hasScheme {
		scheme = "http"
		rest = setting
	}
	authority, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host = strings.Trim(authority, "[]")
	}
	if port == "" && !hasScheme {
		port = "11434"
	}
	// The same variable tells the server where to listen.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	authority = strings.TrimSuffix(net.JoinHostPort(host, port), ":")
	root := strings.TrimSuffix(strings.TrimRight("/"+path, "/"), "/v1")
	return scheme + "://" + authority + root + "/v1"
}

func (s *localServer) listOllama(ctx context.Context) ([]servedModel, error) {
	listed, err := s.fetchList(ctx, "/api/tags")
	if err != nil {
		return nil, err
	}
	models := toServed(listed)
	running := s.runningOnOllama(ctx)
	for i, m := range models {
		if !m.remote {
			models[i] = servedModel{id: m.id, windowIsGuess: true}
			models[i].takeWindowFrom(running)
		}
	}
	return models, nil
}

func (s *localServer) runningOnOllama(ctx context.Context) []servedModel {
	listed, _ := s.fetchList(ctx, "/api/ps") // without it every window stays a guess
	return toServed(listed)
}

// ollamaDetails is the answer to /api/show.
type ollamaDetails struct {
	Capabilities []string       `json:"capabilities"`
	Parameters   string         `json:"parameters"` // a name and a value on each line
	RemoteHost   string         `json:"remote_host"`
	ModelInfo    map[string]any `json:"model_info"`
}

func (s *localServer) describeOllama(ctx context.Context, m *servedModel) {
	var details ollamaDetails
	if s.fetch(ctx, "/api/show", m.id, &details) == nil {
		details.addTo(m)
	}
}

// addTo adds the details to m. For a model that is not loaded, the window is the Modelfile's num_ctx, or else a
// guess at Ollama's default.
func (d ollamaDetails) addTo(m *servedModel) {
	m.images = slices.Contains(d.Capabilities, "vision")
	m.thinks = slices.Contains(d.Capabilities, "thinking")
	m.cannotChat = len(d.Capabilities) > 0 && !slices.Contains(d.Capabilities, "completion")
	m.remote = m.remote || d.RemoteHost != ""
	architecture, _ := d.ModelInfo["general.architecture"].(string)
	trained, _ := d.ModelInfo[architecture+".context_length"].(float64)
	switch {
	case m.window > 0:
	case m.remote:
		m.window = firstWindow(trained)
		m.windowIsGuess = false
	default:
		m.window = min(cmp.Or(d.configuredWindow(), ollamaDefaultWindow), cmp.Or(firstWindow(trained), maxWindow))
		m.windowIsGuess = d.configuredWindow() == 0
	}
}

// configuredWindow returns the num_ctx of the model's Modelfile, or 0.
func (d ollamaDetails) configuredWindow() int {
	for line := range strings.Lines(d.Parameters) {
		if value, ok := strings.CutPrefix(line, "num_ctx "); ok {
			size, _ := strconv.ParseFloat(strings.TrimSpace(value), 64)
			return firstWindow(size)
		}
	}
	return 0
}
