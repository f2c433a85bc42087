package models

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tau/internal/secret"
	"tau/loop"
	"tau/test/assert"
)

// A server is a model that answers with the headers it was sent.
type server struct {
	url     string
	expired sync.Map // of Authorization values
}

func newServer(t *testing.T) *server {
	s := new(server)
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		if _, expired := s.expired.Load(r.Header.Get("Authorization")); expired {
			http.Error(w, "expired", http.StatusUnauthorized)
			return
		}
		// Spaced out, or the client would mask the key.
		echo := strings.Join(strings.Split(r.Header.Get("Authorization")+"|"+r.Header.Get("X-Token"), ""), " ")
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n", echo)
	})
	s.url = url
	return s
}

// groq is a models.json that sends that provider to s.
func (s *server) groq(more string) string {
	return fmt.Sprintf(`{"providers": {"groq": {"baseUrl": %q, %s}}}`, s.url, more)
}

// fetch returns the key and token that the server saw, as "BearerKEY|TOKEN".
func (f *fixture) fetch(t *testing.T, m *loop.Model) string {
	req := &loop.Request{Model: m, Messages: []*loop.Message{{Role: "user", Content: []loop.Block{loop.Text("hi")}}}}
	reply, err := f.Stream(t.Context(), req, func(loop.Delta) {})
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.ReplaceAll(reply.Content[0].Text, " ", "")
}

func (f *fixture) mustSelect(t *testing.T, c Choice) *loop.Model {
	t.Helper()
	m, _, err := f.Select(c)
	assert.NoError(t, err)
	return m
}

func TestKeyPrecedence(t *testing.T) {
	s := newServer(t)
	const stored = `{"groq": {"type": "api_key", "key": "${K}", "env": {"K": "stored"}}}`
	for _, c := range []struct{ flag, auth, entry, want string }{
		{"!a$B", stored, `"apiKey": "listed"`, "Bearer!a$B|"},
		{"", stored, `"apiKey": "listed"`, "Bearerstored|"},
		{"", "", `"apiKey": "listed"`, "Bearerlisted|"},
		{"", "", "", "Bearer$env|"},
		{"", "", `"apiKey": "!printf 'a\\nb'"`, "error: cannot use the API key for groq from models.json: it has a line break*"},
		{"", "", `"headers": {"X-Token": "$NONE"}`, "error: cannot use the header X-Token*NONE is not set"},
	} {
		f := setup{models: s.groq(c.entry), auth: c.auth, env: "GROQ_API_KEY=$env\r"}.load(t)
		m := f.mustSelect(t, Choice{Provider: "groq", APIKey: c.flag})
		assert.NoError(t, f.Reload())
		expect(t, c, f.fetch(t, m), c.want)
	}
}

func TestStoredKeysNeverGoToAnotherHost(t *testing.T) {
	home, other := newServer(t), newServer(t)
	f := setup{
		models: fmt.Sprintf(`{"providers": {"groq": {"baseUrl": %q}, "custom": {"apiKey": "k", "headers": {"X-Token": "t"}}}}`, home.url),
		env:    "GROQ_API_KEY=k OPENAI_API_KEY=k",
	}.load(t)
	expect(t, "no key", f.fetch(t, f.mustSelect(t, Choice{BaseURL: other.url, Model: "openai/gpt-4o"})), "|")
	expect(t, "own key", f.fetch(t, f.mustSelect(t, Choice{BaseURL: other.url, Model: "m", APIKey: "own"})), "Bearerown|")

	other.expired.Store("Bearer k", true)
	moved := f.mustSelect(t, Choice{Provider: "groq"})
	moved.BaseURL = other.url
	expect(t, "altered model", f.fetch(t, moved), "Bearerk|")
}

func TestModelHeadersStayWithTheirModel(t *testing.T) {
	entry := `"headers": {"X-Token": "all"}, "models": [{"id": "a", "headers": {"x-token": "own"}}, {"id": "b"}]`
	f := setup{models: newServer(t).groq(entry), env: "GROQ_API_KEY=k"}.load(t)
	expect(t, "a", f.fetch(t, f.mustSelect(t, Choice{Model: "groq/a"})), "Bearerk|own")
	expect(t, "b", f.fetch(t, f.mustSelect(t, Choice{Model: "groq/b"})), "Bearerk|all")
}

func TestKeyCommandRunsOnlyWhenNeeded(t *testing.T) {
	s, runs := newServer(t), filepath.Join(t.TempDir(), "runs")
	f := setup{models: s.groq(fmt.Sprintf(`"apiKey": "!printf x >> '%s'; printf long-key7-; cat '%[1]s'"`, runs))}.load(t)
	m := f.mustSelect(t, Choice{})
	assert.NoError(t, f.CheckKey(m))
	assert.NoError(t, f.List(io.Discard, ""))
	if _, err := os.Stat(runs); err == nil {
		t.Fatal("the command ran before any request")
	}
	expect(t, "first", f.fetch(t, m), "Bearerlong-key7-x|")
	expect(t, "second", f.fetch(t, m), "Bearerlong-key7-x|")
	s.expired.Store("Bearer long-key7-x", true)
	expect(t, "after expiry", f.fetch(t, m), "Bearerlong-key7-xx|")
	expect(t, "masked", f.secrets.MaskText("long-key7-x long-key7-xx"), secret.Mask+" "+secret.Mask)
}

func TestKeyCommandRunsAgainAfterPrintingNoKey(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	f := setup{models: newServer(t).groq(fmt.Sprintf(`"apiKey": "!cat '%s'"`, file))}.load(t)
	m := f.mustSelect(t, Choice{})
	for _, c := range []struct{ printed, want string }{{"locked…", "error: *not ASCII*"}, {"good", "Bearergood|"}} {
		assert.NoError(t, os.WriteFile(file, []byte(c.printed), 0o600))
		expect(t, c, f.fetch(t, m), c.want)
	}
}

func TestEveryKnownKeyIsMaskedFromTheStart(t *testing.T) {
	f := setup{
		models: `{"providers": {"p": {"apiKey": "$MINE", "baseUrl": "http://u:url-secret7@p.test",
			"headers": {"Authorization": "Bearer header-secret7", "X-Title": "my-own-title"}}}}`,
		auth: `{"xai": {"type": "api_key", "key": "stored-secret7"}, "q": {"type": "oauth", "access": "oauth-secret7"}}`,
		env:  "XAI_API_KEY=unused-secret7 MINE=variable-secret7",
	}.load(t)
	got := f.secrets.MaskText("url-secret7 header-secret7 stored-secret7 oauth-secret7 unused-secret7 variable-secret7 my-own-title")
	expect(t, "masked", got, strings.Repeat(secret.Mask+" ", 6)+"my-own-title")
}

func TestSaveKey(t *testing.T) {
	f := setup{models: newServer(t).groq(""), auth: `{"other": {"type": "oauth", "expires": 12345678901234567890}}`, env: "GROQ_API_KEY=old"}.load(t)
	m := f.mustSelect(t, Choice{})
	expect(t, "before", f.fetch(t, m), "Bearerold|")
	assert.NoError(t, f.SaveKey("groq", " new\n"))
	expect(t, "after", f.fetch(t, m), "Bearernew|")
	expect(t, "providers", fmt.Sprint(f.KeyProviders()), "* xai groq cerebras *")
	saved, err := os.ReadFile(filepath.Join(f.dir, "auth.json"))
	assert.NoError(t, err)
	expect(t, "file", strings.Join(strings.Fields(string(saved)), ""),
		`{"other":{"type":"oauth","expires":12345678901234567890},"groq":{"type":"api_key","key":"new"}}`)
}

func TestConcurrentUse(t *testing.T) {
	f := setup{models: newServer(t).groq(""), env: "GROQ_API_KEY=k"}.load(t)
	m := f.mustSelect(t, Choice{})
	var users sync.WaitGroup
	for i := range 8 {
		users.Go(func() { expect(t, "reply", f.fetch(t, m), "Bearerk|") })
		users.Go(func() {
			if _, err := f.Restore("groq", fmt.Sprint(i), ""); err != nil || f.Reload() != nil || len(f.Available()) == 0 {
				t.Error("the registry failed under concurrent use")
			}
		})
	}
	users.Wait()
}

func TestEveryCatalogModelMakesARequest(t *testing.T) {
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); json.Valid(body) {
			http.Error(w, "arrived", http.StatusTeapot)
		}
	})
	f := setup{env: accounts}.load(t)
	for _, b := range builtins() {
		for id := range catalogNames(b.id) {
			m := f.mustSelect(t, Choice{Provider: b.id, Model: id, BaseURL: url, APIKey: "k"})
			expect(t, m.ID, m.Provider+"/"+m.ID+" "+f.fetch(t, m), b.id+"/"+id+" error: *arrived*")
		}
	}
}

func TestRemoveKey(t *testing.T) {
	f := setup{
		models: newServer(t).groq(""), env: "GROQ_API_KEY=environment",
		auth: `{"groq": {"type": "api_key", "key": "saved"}, "azure": {"type": "api_key", "key": "k", "env": {"A": "b"}}}`,
	}.load(t)
	expect(t, "saved", fmt.Sprint(f.SavedKeys()), "[groq azure]")
	assert.NoError(t, f.RemoveKey("groq"))
	assert.NoError(t, f.RemoveKey("azure"))
	expect(t, "after", f.fetch(t, f.mustSelect(t, Choice{})), "Bearerenvironment|")
	expect(t, "again", outcome(nil, "", f.RemoveKey("groq")), "error: *has no API key for groq")
	left, err := os.ReadFile(filepath.Join(f.dir, "auth.json"))
	assert.NoError(t, err)
	expect(t, "file", strings.Join(strings.Fields(string(left)), ""), `{"azure":{"type":"api_key","env":{"A":"b"}}}`)
}
