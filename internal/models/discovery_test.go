package models

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode"
)

// survey lists and describes the models of a server that has these answers, by path.
func survey(t *testing.T, answers map[string]string) string {
	root := listen(t, func(w http.ResponseWriter, r *http.Request) {
		answer, found := answers[r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answer)
	})
	address, _ := url.Parse(root + "/v1/")
	server := localServer{address: address, header: http.Header{}}
	if err := server.list(t.Context()); err != nil {
		return err.Error()
	}
	text := string(server.kind)
	for _, m := range server.models {
		server.describe(t.Context(), &m)
		text += fmt.Sprintf(" | %s %d", m.id, m.window)
		for i, is := range []bool{m.images, m.thinks, m.loaded, m.windowIsGuess, m.cannotChat} {
			if is {
				text += " " + []string{"images", "thinks", "loaded", "unsettled", "mute"}[i]
			}
		}
	}
	return text
}

const (
	plainList = `{"data": [{"id": "a"}]}`
	tags      = `{"models": [{"name": "a:latest"}]}`
	trained   = `"model_info": {"general.architecture": "x", "x.context_length": 131072}`
)

var servers = map[string]map[string]string{
	" | a 0 images":    {"/v1/models": plainList},
	" | a 8192 images": {"/v1/models": `{"data": [{"id": "a", "owned_by": "vllm", "max_model_len": 8192}]}`},
	" | a 4096 images | lora 4096 images": {
		"/v1/models": `{"data": [{"id": "a", "max_model_len": 4096}, {"id": "lora", "parent": "a", "max_model_len": null}]}`,
	},
	"llama.cpp | a 4096 images thinks": {
		"/v1/models": `{"data": [{"id": "a", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131072}}]}`,
		"/props":     `{"default_generation_settings": {"n_ctx": 4096}, "modalities": {"vision": true}, "chat_template": "<think>"}`,
	},
	"llama.cpp | a 0 unsettled": {
		"/v1/models": `{"data": [{"id": "a", "owned_by": "llamacpp", "status": {"value": "unloaded"}}]}`,
	},
	" | gateway 0 images": {
		"/v1/models":     `{"data": [{"id": "gateway"}]}`,
		"/api/v0/models": `{"data": [{"id": "gateway"}]}`,
	},
	"LM Studio | a 4096 images loaded | b 32768 unsettled | c 0 mute": {
		"/v1/models": plainList,
		"/api/v0/models": `{"data": [
			{"id": "a", "type": "vlm", "state": "loaded", "max_context_length": 32768, "loaded_context_length": 4096},
			{"id": "b", "type": "llm", "state": "not-loaded", "max_context_length": 32768}, {"id": "c", "type": "embeddings"}]}`,
	},
	"ollama | a:latest 4096 images thinks unsettled": {
		"/v1/models": plainList, "/api/tags": tags,
		"/api/show": `{"capabilities": ["completion", "vision", "thinking"], ` + trained + `}`,
	},
	"ollama | a:latest 20000": {
		"/v1/models": plainList, "/api/tags": tags, "/api/show": `{"parameters": "stop x\nnum_ctx      20000", ` + trained + `}`,
	},
	"ollama | a:latest 131072": {
		"/v1/models": plainList, "/api/tags": tags, "/api/show": `{"remote_host": "https://far.test", ` + trained + `}`,
	},
	"ollama | a:cloud 1048576": {
		"/v1/models": plainList, "/api/tags": `{"models": [{"name": "a:cloud", "remote_host": "https://far.test"}]}`,
		"/api/show": `{"model_info": {"general.architecture": "x5.2", "x5.2.context_length": 1048576}}`,
	},
	"ollama | a:cloud 262144": { // the cloud cannot be reached for the details
		"/v1/models": plainList,
		"/api/tags":  `{"models": [{"name": "a:cloud", "remote_host": "https://far.test", "details": {"context_length": 262144}}]}`,
	},
	" | text 0 | both 0 images": {"/v1/models": `{"data": [{"id": "text", "architecture": {"input_modalities": ["text"]}},
		{"id": "both", "architecture": {"input_modalities": ["text", "image"]}}]}`},
	"ollama | a:latest 9000 loaded mute": {
		"/v1/models": plainList, "/api/tags": tags, "/api/show": `{"capabilities": ["embedding"]}`,
		"/api/ps": `{"models": [{"name": "a:latest", "context_length": 9000}]}`,
	},

	" | a 0 images | b 0 images | c 0 images": {"/v1/models": `{"data": [{"id": "a", "max_model_len": -1}, {"id": "a"}, {"id": 7}, null, {"id": "\u001b[2J"},
		{"id": "b", "max_model_len": 1e300}, {"id": "c", "max_model_len": "many", "status": "ok"}]}`},
	"it answered 404 Not Found": {},
	errNotAList.Error():         {"/v1/models": "<html>"},
}

func TestWhatServersTell(t *testing.T) {
	for want, answers := range servers {
		if got := survey(t, answers); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestListPastALimitIsRefused(t *testing.T) {
	for _, items := range []string{
		strings.Repeat(`{"id": "a"},`, maxServedModels) + "{}", strings.Repeat("0,", maxResponseBytes/3) + "0", strings.Repeat(" ", maxResponseBytes),
	} {
		if got := survey(t, map[string]string{"/v1/models": `{"data": [` + items + `]}`}); got != errListTooLarge.Error() {
			t.Errorf("got %.100s", got)
		}
	}
}

func FuzzModelList(f *testing.F) {
	for _, answers := range servers {
		for _, answer := range answers {
			f.Add([]byte(answer))
		}
	}
	f.Fuzz(func(t *testing.T, answer []byte) {
		var all struct {
			list    struct{ Data, Models []listedModel }
			details ollamaDetails
			props   llamaProps
		}
		for _, into := range []any{&all.list, &all.details, &all.props} {
			if decode(answer, into) != nil {
				return
			}
		}
		for _, m := range append(toServed(append(all.list.Data, all.list.Models...)), servedModel{id: "m"}) {
			versions := []servedModel{m, m, m}
			all.details.addTo(&versions[1])
			all.props.addTo(&versions[2])
			for _, m := range versions {
				badID := m.id == "" || len(m.id) > maxIDLength || strings.ContainsFunc(m.id, unicode.IsControl)
				if badID || m.window != 0 && (m.window < minWindow || m.window > maxWindow) {
					t.Errorf("got %+v", m)
				}
			}
		}
	})
}
