package models

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tau/internal/text/rawjson"
)

const (
	maxResponseBytes = 8 << 20
	maxServedModels  = 5000
	maxIDLength      = 256
	// A window outside these bounds is ignored.
	minWindow, maxWindow = 256, 100_000_000
)

// errListTooLarge is the error for a response over the limits.
var errListTooLarge = errors.New("its model list is over the limit of 8 MiB or 5,000 models")

var errNotAList = errors.New("its answer is not a model list")

// errRefused is wrapped in the error for a status other than 200.
var errRefused = errors.New("it answered")

// A serverKind is the program that a server runs, as far as it is known.
type serverKind string

const (
	kindOllama   serverKind = "ollama"
	kindLlamaCpp serverKind = "llama.cpp"
	kindLMStudio serverKind = "LM Studio"
)

// A localServer is a server that tau can ask for its models, their real context windows, and whether they see
// images or think. It may be llama.cpp, Ollama, LM Studio, or any server with OpenAI's model list, such as vLLM.
//
// The methods that read its models accept nil, for a server that has not been asked.
type localServer struct {
	address *url.URL // the base URL of requests, usually with /v1
	header  http.Header
	kind    serverKind // a hint, which its list method corrects

	models   []servedModel
	position map[string]int // in models, by id
	problem  error          // why there is no list
}

// A servedModel is what a server says of one model.
type servedModel struct {
	id     string
	window int  // in tokens; 0 if unknown
	images bool // it sees them, or the server does not say
	thinks bool
	loaded bool
	// remote marks an Ollama model that runs in the cloud, where the local limit on the window does not apply.
	remote bool
	// windowIsGuess says that the window is a guess until the model is loaded.
	windowIsGuess bool
	// cannotChat marks a model for embeddings or the like.
	cannotChat bool

	described bool // its details have been asked for
	attempts  int  // to confirm its window
}

// find returns the server's own entry for id, or nil.
func (s *localServer) find(id string) *servedModel {
	if s == nil || id == "" {
		return nil
	}
	if i, listed := s.position[id]; listed {
		return &s.models[i]
	}
	if s.kind == kindLlamaCpp && len(s.models) == 1 {
		return &s.models[0] // it answers to any name
	}
	return findModel(s.models, id)
}

// findModel ignores case, and the ":latest" that Ollama adds to a bare name.
func findModel(models []servedModel, id string) *servedModel {
	for i, m := range models {
		if strings.EqualFold(strings.TrimSuffix(m.id, ":latest"), strings.TrimSuffix(id, ":latest")) {
			return &models[i]
		}
	}
	return nil
}

func (s *localServer) lists(id string) bool { return s.find(id) != nil }

// describes reports whether the server has said if the model thinks. Ollama
// refuses a thinking level for one that does not.
func (s *localServer) describes(id string) bool {
	return s.lists(id) && s.kind == kindOllama && s.find(id).described
}

// chatIDs lists the models that can hold a conversation.
func (s *localServer) chatIDs() (ids []string) {
	for _, m := range cmp.Or(s, &localServer{}).models {
		if !m.cannotChat {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// obviousChoice returns the only model, or the only one that is loaded, or "".
func (s *localServer) obviousChoice() string {
	ids := s.chatIDs()
	if len(ids) > 1 {
		ids = filter(ids, func(id string) bool { return s.find(id).loaded })
	}
	if len(ids) != 1 {
		return ""
	}
	return ids[0]
}

// list asks the server for its models. The method describe may learn more of each.
func (s *localServer) list(ctx context.Context) (err error) {
	s.models, err = s.askForModels(ctx)
	s.position = make(map[string]int, len(s.models))
	for i, m := range s.models {
		s.position[m.id] = i
	}
	return err
}

// askForModels also finds out which kind of server s is.
func (s *localServer) askForModels(ctx context.Context) ([]servedModel, error) {
	if s.kind == kindOllama {
		models, err := s.listOllama(ctx)
		if !errors.Is(err, errRefused) {
			return models, err
		}
		s.kind = ""
	}
	path := "models"
	if strings.Trim(s.address.Path, "/") == "" {
		path = "/v1/models"
	}
	listed, err := s.fetchList(ctx, path)
	if len(listed) > 0 && listed[0].OwnedBy == "llamacpp" {
		s.kind = kindLlamaCpp
	}
	models := toServed(listed)
	if err != nil || s.kind != "" || slices.ContainsFunc(models, func(m servedModel) bool { return m.window > 0 }) {
		return models, err
	}
	// Ollama and LM Studio keep the windows for their own APIs.
	if own, err := s.listOllama(ctx); err == nil {
		s.kind = kindOllama
		return own, nil
	}
	if own := s.listLMStudio(ctx); own != nil {
		s.kind = kindLMStudio
		return own, nil
	}
	return models, nil
}

// describe adds what the server tells only of one model at a time. It loads nothing. A failure leaves m as it was.
func (s *localServer) describe(ctx context.Context, m *servedModel) {
	switch {
	case s.kind == kindOllama:
		s.describeOllama(ctx, m)
	case s.kind == kindLlamaCpp && !m.windowIsGuess:
		s.describeLlamaCpp(ctx, m)
	}
}

// confirmWindow learns a window that was only a guess. Where it can, it has the server load the
// model, which takes as long as a first request would. After a failure, the guess stays.
func (s *localServer) confirmWindow(ctx context.Context, m *servedModel) {
	switch s.kind {
	case kindOllama:
		// A request with no prompt only loads the model. If it fails, so will the next, with the reason.
		_ = s.fetch(ctx, "/api/generate", m.id, new(struct{}))
		m.takeWindowFrom(s.runningOnOllama(ctx))
	case kindLlamaCpp:
		s.describeLlamaCpp(ctx, m)
	default:
		m.takeWindowFrom(filter(s.listLMStudio(ctx), func(m servedModel) bool { return m.loaded }))
	}
}

// takeWindowFrom gives m the window that it has among the models that are loaded, if it is one of them.
func (m *servedModel) takeWindowFrom(loaded []servedModel) {
	if same := findModel(loaded, m.id); same != nil {
		m.loaded = true
		m.window = cmp.Or(same.window, m.window)
		m.windowIsGuess = m.windowIsGuess && same.window == 0
	}
}

// windowAdvice says how to give the server's models a larger window.
func (s *localServer) windowAdvice() string {
	switch s.kind {
	case kindOllama:
		return "start Ollama with OLLAMA_CONTEXT_LENGTH=32768"
	case kindLlamaCpp:
		return "start llama-server with -c 32768"
	}
	return "load the model with a context length of 32768 or more"
}

// fetch decodes the answer to a GET or, if it is given a model, to a POST about that model.
// A path with a leading slash starts above the base URL's /v1.
func (s *localServer) fetch(ctx context.Context, path, model string, answer any) error {
	address := *s.address
	path, query, _ := strings.Cut(path, "?")
	address.Path = strings.TrimRight(address.Path, "/")
	if strings.HasPrefix(path, "/") {
		address.Path = strings.TrimSuffix(address.Path, "/v1")
	}
	address.Path += "/" + strings.TrimPrefix(path, "/")
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	method := http.MethodGet
	var body []byte
	if model != "" {
		method = http.MethodPost
		body = rawjson.Builder(nil).Open().String("model", model).Close()
	}
	request, _ := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body)) // the address is valid
	request.Header = s.header.Clone()
	request.Host = s.header.Get("Host")
	response, err := httpClient().Do(request)
	if err != nil {
		return errors.Unwrap(err) // the wrapper quotes the address, which may hold a key
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%w %d %s", errRefused, response.StatusCode, http.StatusText(response.StatusCode))
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if err != nil {
		return err
	}
	return decode(data, answer)
}

// decode ignores a member of the wrong type, since servers differ in details.
func decode(data []byte, answer any) error {
	// An item takes far more memory once decoded than the two bytes that it may take in JSON.
	if len(data) > maxResponseBytes || bytes.Count(data, []byte(",")) > 40*maxServedModels {
		return errListTooLarge
	}
	err := json.Unmarshal(data, answer)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !wrongType {
		return errNotAList
	}
	return nil
}

// firstWindow returns the first of the sizes that makes sense, or 0.
func firstWindow(sizes ...float64) int {
	for _, size := range sizes {
		if minWindow <= size && size <= maxWindow {
			return int(size)
		}
	}
	return 0
}

// A listedModel is an item of OpenAI's model list, with what other servers add to it.
type listedModel struct {
	ID      string `json:"id"`
	OwnedBy string `json:"owned_by"`

	// vLLM and SGLang.
	MaxModelLen float64 `json:"max_model_len"`
	Parent      string  `json:"parent"` // of a LoRA adapter, which has its window

	// Gateways.
	ContextLength float64 `json:"context_length"`
	ContextWindow float64 `json:"context_window"`
	Architecture  struct {
		InputModalities []string `json:"input_modalities"`
	} `json:"architecture"`

	// llama.cpp. Only a router, which loads models on demand, gives a status.
	Meta struct {
		Context float64 `json:"n_ctx"`
	} `json:"meta"`
	Status struct {
		Value string `json:"value"`
	} `json:"status"`

	// LM Studio.
	Type                string  `json:"type"`
	State               string  `json:"state"`
	LoadedContextLength float64 `json:"loaded_context_length"`
	MaxContextLength    float64 `json:"max_context_length"`

	// Ollama's own lists, which have no id. Those of running models have ContextLength too.
	Name       string `json:"name"`
	Model      string `json:"model"`
	RemoteHost string `json:"remote_host"`
	Details    struct {
		ContextLength float64 `json:"context_length"` // that the model was made for
	} `json:"details"`
}

// fetchList returns the items of a model list.
func (s *localServer) fetchList(ctx context.Context, path string) ([]listedModel, error) {
	var list struct{ Data, Models []listedModel }
	err := s.fetch(ctx, path, "", &list)
	if !strings.HasSuffix(path, "models") { // one of Ollama's own
		list.Data = list.Models
	}
	switch {
	case err != nil || list.Data == nil:
		return nil, cmp.Or(err, errNotAList)
	case len(list.Data) > maxServedModels:
		return nil, errListTooLarge
	}
	return list.Data, nil
}

// toServed converts a list, without repeated ids or those that are unfit to show or to send.
// Each kind of server reports the window in a field of its own.
func toServed(listed []listedModel) (models []servedModel) {
	lengths := map[string]float64{}
	for _, m := range listed {
		lengths[m.ID] = m.MaxModelLen
	}
	seen := map[string]bool{}
	for _, m := range listed {
		id := cmp.Or(m.ID, m.Name, m.Model)
		unprintable := strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) })
		if seen[id] || unprintable || strings.TrimSpace(id) == "" || len(id) > maxIDLength {
			continue
		}
		seen[id] = true
		if m.RemoteHost != "" {
			m.ContextLength = m.Details.ContextLength
		}
		models = append(models, servedModel{
			id: id,
			window: firstWindow(m.LoadedContextLength, m.Meta.Context, m.MaxModelLen,
				m.ContextLength, m.ContextWindow, m.MaxContextLength, lengths[m.Parent]),
			images: m.maySeeImages(),
			loaded: m.State == "loaded" || m.Status.Value == "loaded",
			remote: m.RemoteHost != "",

			windowIsGuess: m.State == "not-loaded" || m.Status.Value != "" && m.Status.Value != "loaded",
			cannotChat:    strings.HasPrefix(m.Type, "embedding") || strings.Contains(id, "text-embedding"),
		})
	}
	return models
}

// maySeeImages is true unless the server says otherwise. vLLM's list has no modalities, so the way to
// find out is to send an image. llama.cpp tells in /props, and Ollama in /api/show.
func (m listedModel) maySeeImages() bool {
	if modalities := m.Architecture.InputModalities; modalities != nil {
		return slices.Contains(modalities, "image")
	}
	return m.Type == "vlm" || m.Type == "" && m.OwnedBy != "llamacpp" && m.ID != ""
}

// listLMStudio returns nil if the server is not LM Studio.
func (s *localServer) listLMStudio(ctx context.Context) []servedModel {
	listed, _ := s.fetchList(ctx, "/api/v0/models")
	// A gateway may answer every path with OpenAI's list, which does not say whether a model is loaded.
	if !slices.ContainsFunc(listed, func(m listedModel) bool { return m.State != "" }) {
		return nil
	}
	return toServed(listed)
}

// llamaProps is the answer to /props.
type llamaProps struct {
	Settings struct {
		Context float64 `json:"n_ctx"` // of one slot
	} `json:"default_generation_settings"`
	Modalities struct {
		Vision bool `json:"vision"`
	} `json:"modalities"`
	ChatTemplate string `json:"chat_template"`
}

// describeLlamaCpp has a router load the model if its window is still a guess. Other servers ignore the query.
func (s *localServer) describeLlamaCpp(ctx context.Context, m *servedModel) {
	query := url.Values{"model": {m.id}, "autoload": {strconv.FormatBool(m.windowIsGuess)}}
	var props llamaProps
	if s.fetch(ctx, "/props?"+query.Encode(), "", &props) == nil {
		props.addTo(m)
	}
}

func (p llamaProps) addTo(m *servedModel) {
	m.window = cmp.Or(firstWindow(p.Settings.Context), m.window)
	m.images = m.images || p.Modalities.Vision
	m.thinks = strings.Contains(p.ChatTemplate, "enable_thinking") || strings.Contains(p.ChatTemplate, "<think>")
	m.windowIsGuess = false
}
