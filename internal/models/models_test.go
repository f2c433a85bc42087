package models

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tau/internal/secret"
	"tau/internal/settings"
	"tau/loop"
	"tau/loop/provider"
	"tau/test/assert"
)

// A setup is a user's files and environment, such as "A=1 B=2".
type setup struct{ models, auth, settings, env string }

type fixture struct {
	*Registry
	dir      string
	secrets  secret.Set
	warnings []string
}

func (s setup) tryLoad(t testing.TB) (*fixture, error) {
	f := &fixture{dir: t.TempDir()}
	for name, text := range map[string]string{"models.json": s.models, "auth.json": s.auth, "settings.json": s.settings} {
		if text != "" {
			assert.NoError(t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
		}
	}
	loaded, err := settings.Load(f.dir, "")
	assert.NoError(t, err)
	getenv := func(name string) string {
		for pair := range strings.SplitSeq(s.env, " ") {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
	warn := func(text string) { f.warnings = append(f.warnings, text) }
	f.Registry, err = Load(Config{AgentDir: f.dir, Getenv: getenv, Settings: loaded, Secrets: &f.secrets, Warn: warn})
	return f, err
}

func (s setup) load(t testing.TB) *fixture {
	t.Helper()
	f, err := s.tryLoad(t)
	assert.NoError(t, err)
	return f
}

// outcome is "provider/id[:level]" or "error: ...".
func outcome(m *loop.Model, level string, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.TrimSuffix(m.Provider+"/"+m.ID+":"+level, ":")
}

// expect compares with want, in which * stands for any text.
func expect(t *testing.T, what any, got, want string) {
	t.Helper()
	if !matchGlob(strings.ReplaceAll(want, "[", `\[`), got) {
		t.Errorf("%+v:\n got %s\nwant %s", what, got, want)
	}
}

const twoServers = `{"providers": {
	"zeta": {"api": "openai-completions", "baseUrl": "http://127.0.0.1:1/v1",
		"models": [{"id": "big-20250101"}, {"id": "big-1"}, {"id": "big-2", "name": "Whale"}, {"id": "twin"}, {"id": "odd:high"}]},
	"alpha": {"api": "openai-completions", "baseUrl": "http://127.0.0.1:1/v1", "models": [{"id": "twin"}, {"id": "org/x[1m]"}]}}}`

func builtins() []builtin { return slices.Concat(mainProviders[:], moreProviders[:], clouds[:]) }

func host(address string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(address, "https://"), "/")
	return name
}

// accounts completes the address of every provider that needs more than a key.
const accounts = " CLOUDFLARE_ACCOUNT_ID=a CLOUDFLARE_GATEWAY_ID=g AZURE_OPENAI_RESOURCE_NAME=r AWS_REGION=eu-west-1" +
	" GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=global"

func TestLastDefinitionNamesAModel(t *testing.T) {
	f := setup{models: `{"providers": {"own": {"api": "openai-completions", "baseUrl": "http://127.0.0.1:1",
		"models": [{"id": "m", "name": "First"}, {"id": "m", "name": "Second"}]}}}`}.load(t)
	expect(t, "the model", outcome(f.Select(Choice{Model: "Second"})), "own/m")
}

func TestCatalogIsSortedAndWhole(t *testing.T) {
	lines := slices.Collect(strings.Lines(catalog))
	if !slices.IsSorted(lines) {
		t.Fatal("the catalog is not sorted")
	}
	count := 0
	for _, b := range builtins() {
		if !b.local && catalogModel(b.id, b.defaultModel) == nil {
			t.Fatalf("the catalog lacks the default model of %s", b.id)
		}
		_, usualURL := b.usualEndpoint()
		for id, name := range catalogNames(b.id) {
			count++
			m := catalogModel(b.id, id)
			if m == nil || m.ID != id || m.Name != name || m.Provider != b.id || !provider.Supports(m.API) ||
				m.ContextWindow <= 0 || m.MaxTokens <= 0 || host(usualURL) != host(m.BaseURL) {
				t.Errorf("%s/%s = %+v", b.id, id, m)
			}
		}
	}
	if count != len(lines) {
		t.Errorf("%d of %d lines belong to a provider", count, len(lines))
	}
}

func TestOneKeyIsEnough(t *testing.T) {
	for _, b := range builtins() {
		if b.local {
			continue
		}
		variable := strings.Fields(b.keyVariables)[0]
		f := setup{env: variable + "=k" + accounts}.load(t)
		m, err := f.Default()
		// Some providers share a variable, and the first of them is the default.
		first := builtins()[slices.IndexFunc(builtins(), func(o builtin) bool { return o.keyVariables == b.keyVariables })]
		expect(t, b.id, outcome(m, "", err), first.id+"/"+first.defaultModel)
		m = f.mustSelect(t, Choice{Provider: b.id})
		assert.NoError(t, f.CheckKey(m))
		keyless := setup{env: accounts}.load(t)
		expect(t, b.id, outcome(nil, "", keyless.CheckKey(m)), "error: no API key for "+b.id+": set "+variable+"*")
	}
}

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		env    string
		choice Choice
		want   string
	}{
		{"", Choice{Provider: "Groq"}, "groq/openai/gpt-oss-120b"},
		{"", Choice{Provider: "alpha"}, "alpha/twin"},
		{"", Choice{Provider: "llama.cpp"}, "llama.cpp/default"},
		{"", Choice{Provider: "ollama"}, "error: *name one with --model"},
		{"", Choice{Provider: "nope"}, `error: unknown provider "nope"*zeta, alpha, *`},
		{"", Choice{Provider: "groq", Model: "openai/gpt-oss-20b"}, "groq/openai/gpt-oss-20b"},
		{"", Choice{Provider: "zeta", Model: "zeta/twin"}, "zeta/twin"},
		{"", Choice{Model: "anthropic/claude-opus-5:high"}, "anthropic/claude-opus-5:high"},
		{"", Choice{Model: "ollama/qwen3:8b:low"}, "ollama/qwen3:8b:low"},
		{"", Choice{Model: "zeta/odd:high"}, "zeta/odd:high"},
		{"", Choice{Model: "BIG-:max"}, "zeta/big-2:max"},
		{"", Choice{Model: "whale"}, "zeta/big-2"},
		{"", Choice{Model: "twin"}, "error: *zeta/twin or alpha/twin*"},
		{"", Choice{Model: "whale:loud"}, "error: no model matches*"},
		{"", Choice{Model: "sonnet"}, "anthropic/claude-sonnet-*"},
		{"OPENROUTER_API_KEY=k", Choice{Model: "sonnet"}, "openrouter/anthropic/claude-sonnet-*"},
		{"GROQ_API_KEY=k", Choice{Model: "openai/gpt-oss-20b"}, "groq/openai/gpt-oss-20b"},
		{"OPENAI_API_KEY=k", Choice{Model: "openai/gpt-oss-20b"}, "openai/gpt-oss-20b"},
		{"", Choice{Model: "github-copilot/x"}, "error: *does not support subscription logins*"},
		{"", Choice{Model: "openai/gpt-4o:off", BaseURL: "http://127.0.0.1:1"}, "custom/openai/gpt-4o:off"},
		{"", Choice{Model: "m", BaseURL: "localhost:8000"}, "error: --base-url: expected an http*"},
		{"", Choice{BaseURL: "http://127.0.0.1:1"}, "error: cannot list the models of the server at 127.0.0.1:1: *name one with --model"},
		// The key of the flag never goes to a provider picked by a guess.
		{"GROQ_API_KEY=k", Choice{Model: "openai/gpt-oss-20b", APIKey: "x"}, "openai/gpt-oss-20b"},
		{"OPENROUTER_API_KEY=k", Choice{Model: "sonnet", APIKey: "x"}, "error: *anthropic/* or openrouter/*"},
		{"", Choice{Model: "gpt-4o", APIKey: "x"}, "openai/gpt-4o"},
	} {
		expect(t, c.choice, outcome(setup{models: twoServers, env: c.env}.load(t).Select(c.choice)), c.want)
	}
}

func TestUnlistedModelWorksAndIsRestored(t *testing.T) {
	user := setup{env: "ANTHROPIC_API_KEY=k"}
	f := user.load(t)
	if m, err := f.Find("anthropic", "future"); err == nil {
		t.Fatalf("found %+v", m)
	}
	selected, _, err := f.Select(Choice{Model: "anthropic/future", Thinking: "high"})
	assert.NoError(t, err)
	expect(t, "warning", strings.Join(f.warnings, "\n"), "anthropic/future is not a listed model*")
	assert.NoError(t, f.Reload())
	found, err := f.Find("anthropic", "future")
	assert.NoError(t, err)
	restored, err := user.load(t).Restore("anthropic", "future", "high")
	assert.NoError(t, err)
	for _, m := range []*loop.Model{selected, found, restored} {
		if m.API != provider.APIAnthropic || m.BaseURL != "https://api.anthropic.com" || !m.Reasoning || m.Cost.Input != 0 {
			t.Errorf("model = %+v", m)
		}
	}
}

func TestDefault(t *testing.T) {
	const oauth = `{"anthropic": {"type": "oauth", "access": "a", "expires": 1}, "openai-codex": {"type": "oauth"}}`
	for user, want := range map[setup]string{
		{}:                   "error: no model is set up*ANTHROPIC_API_KEY*--base-url*models.json",
		{models: twoServers}: "zeta/big-20250101",
		{models: twoServers, settings: `{"defaultModel": "whale"}`}:                                         "zeta/big-2",
		{env: "GROQ_API_KEY=k ANTHROPIC_API_KEY=k", settings: `{"defaultProvider": "groq"}`}:                "groq/*",
		{env: "GROQ_API_KEY=k", settings: `{"defaultProvider": "amazon-bedrock", "defaultModel": "x"}`}:     "groq/*",
		{settings: `{"defaultProvider": "ollama", "defaultModel": "qwen3:8b"}`}:                             "ollama/qwen3:8b",
		{settings: `{"defaultProvider": "xai"}`}:                                                            "error: *settings.json*XAI_API_KEY*",
		{auth: oauth}:                                                                                       "error: no model*anthropic*OAuth*ANTHROPIC_API_KEY*openai-codex*OAuth*",
		{auth: oauth, env: "HF_TOKEN=k"}:                                                                    "huggingface/*",
		{auth: oauth, env: "ANTHROPIC_API_KEY=k"}:                                                           "anthropic/*",
		{models: `{"providers": {"xai": {"apiKey": "$MY_KEY"}}}`}:                                           "error: *from models.json*MY_KEY is not set",
		{models: `{"providers": {"p": {"models": [{"id": "m"}]}}}`}:                                         `error: *provider p is not built in*"baseUrl"*`,
		{models: `{"providers": {"p": {"api": "x", "baseUrl": "http://p.test", "models": [{"id": "m"}]}}}`}: `error: *does not speak the api "x"*`,
	} {
		m, err := user.load(t).Default()
		expect(t, user, outcome(m, "", err), want)
	}
}

func TestModelsFileDefinesAndOverrides(t *testing.T) {
	f := setup{models: "\uFEFF" + `{"providers": { // a comment, with "quotes
		"p": {"api": "openai-responses", "baseUrl": "http://p.test//v1", "compat": {"a": 1, "o": {"x": 1}},
			"models": [{"id": "m", "compat": {"o": {"y": 2}}, "cost": {"input": 1, "output": 2},},],
			"modelOverrides": {"m": {"name": "M,}", "cost": {"output": 0}, "thinkingLevelMap": {"off": null}}}},
		"openrouter": {"baseUrl": "https://eu.test/api/v1"},
	}}`}.load(t)
	m, err := f.Find("p", "m")
	assert.NoError(t, err)
	got, err := json.Marshal(m)
	assert.NoError(t, err)
	expect(t, "model", string(got), `{"id":"m","name":"M,}","api":"openai-responses","provider":"p","baseUrl":"http://p.test//v1",`+
		`"reasoning":false,"thinkingLevelMap":{"off":null},"input":["text"],"cost":{"input":1,"output":0,"cacheRead":1,"cacheWrite":1},`+
		`"contextWindow":128000,"maxTokens":16384,"compat":{"a":1,"o":{"x":1,"y":2}}}`)
	for id, want := range map[string]string{"moonshotai/kimi-k2.7-code": "https://eu.test/api/v1", "anthropic/claude-opus-5": "https://eu.test/api/v1"} {
		m, err := f.Find("openrouter", id)
		assert.NoError(t, err)
		expect(t, id, m.BaseURL, want)
	}
}

func TestNoTokenIsFreeForLackOfAPrice(t *testing.T) {
	const base = `"input": 2, "output": 8, "cacheRead": 0.5, `
	for cost, want := range map[string]string{
		base + `"tiers": [{"inputTokensAbove": 9, "input": 4, "output": 12}]`:     "4 12 1 4 above 9",
		base + `"tiers": [{"inputTokensAbove": 9, "output": 12}]`:                 "2 12 0.5 2 above 9",
		base + `"tiers": [{"inputTokensAbove": 9, "input": 4, "cacheRead": 0}]`:   "4 8 0 4 above 9",
		`"input": 0, "output": 0, "tiers": [{"inputTokensAbove": 9, "input": 4}]`: "4 0 4 4 above 9",
	} {
		m, err := setup{models: `{"providers": {"groq": {"models": [{"id": "m", "cost": {` + cost + `}}]}}}`}.load(t).Find("groq", "m")
		assert.NoError(t, err)
		tier := m.Cost.Tiers[0]
		expect(t, cost, fmt.Sprint(tier.Input, tier.Output, tier.CacheRead, tier.CacheWrite, " above ", tier.InputTokensAbove), want)
		assert.Equal(t, cost+" is free", m.Cost.Free, false)
	}
	for _, b := range builtins() {
		for id := range catalogNames(b.id) {
			cost := catalogModel(b.id, id).Cost
			for _, prices := range append(cost.Tiers, cost) {
				if prices.Input > 0 && min(prices.CacheRead, prices.CacheWrite) == 0 {
					t.Errorf("%s/%s costs %+v", b.id, id, prices)
				}
			}
		}
	}
}

func TestModelWhoseInputAndOutputCostNothingIsFree(t *testing.T) {
	user := setup{models: `{"providers": {"anthropic": {"modelOverrides": {"claude-opus-5": {"cost": {"input": 0, "output": 0}}}}}}`}
	m, err := user.load(t).Find("anthropic", "claude-opus-5")
	assert.NoError(t, err)
	assert.Equal(t, "free, and priced", [2]bool{m.Cost.Free, Priced(m)}, [2]bool{true, false})
}

func TestWrongFileNamesThePlace(t *testing.T) {
	entry := func(text string) setup { return setup{models: "// note\n" + `{"providers": {"p": ` + text + "}}"} }
	for user, want := range map[setup]string{
		entry(`{"models": [{"id": 1}]}`):                                       "models.json:2: providers.models.id: expected a string*",
		entry(`{"models": [{}]}`):                                              "models.json: providers.p.models[0].id: is required",
		entry(`{"modelOverrides": {"m": {"maxTokens": 0}}}`):                   "models.json: providers.p.modelOverrides.m.maxTokens: *",
		entry(`{"models": [{"id": "m", "input": ["video"]}]}`):                 "models.json: providers.p.models[0].input: *",
		entry(`{"baseUrl": "p.test"}`):                                         "models.json: providers.p.baseUrl: *",
		entry(`{"models": [{"id": "m", "cost": {"tiers": [{"input": -1}]}}]}`): "models.json: providers.p.models[0].cost: *",
		entry(`{"compat": true}`):                                              "models.json: providers.p.compat: *",
		entry(`{"models": [` + strings.Repeat(`{},`, maxModels+1) + `]}`):      "models.json: providers.p.models: more than the limit*",
		{auth: `{"openai": "sk-in-the-wrong-place"}`}:                          "auth.json:1: expected an object, found string",
	} {
		_, err := user.tryLoad(t)
		if err == nil {
			t.Fatalf("no error for %s", want)
		}
		expect(t, "error", err.Error(), "*/"+want)
	}
}

func TestScope(t *testing.T) {
	f := setup{models: twoServers}.load(t)
	var got []string
	for _, s := range f.Scope([]string{" twin", "Zeta/big-?:low", "whale", "org/x[1m]", "ollama/q:8b", "gpt*", ""}) {
		got = append(got, outcome(s.Model, s.Thinking, nil))
	}
	expect(t, "scope", strings.Join(got, " "), "zeta/twin alpha/twin zeta/big-1:low zeta/big-2:low alpha/org/x[1m] ollama/q:8b")
	expect(t, "warnings", strings.Join(f.warnings, "\n"), `no available model matches "gpt?"`)
}

func TestList(t *testing.T) {
	var out bytes.Buffer
	assert.NoError(t, setup{models: twoServers}.load(t).List(&out, "Twin a"))
	expect(t, "table", out.String(), "provider  model  context  max-out  thinking  images\n"+
		"alpha     twin   128K     16.4K    no        no\n"+
		"zeta      twin   128K     16.4K    no        no\n")
	expect(t, "no models", outcome(nil, "", setup{}.load(t).List(&out, "")), "error: no model is set up*")
}

func FuzzModelsFile(f *testing.F) {
	f.Add([]byte(twoServers))
	f.Add([]byte(`{"providers": {"a": {"compat": {"x": {}}, "models": [{"id": "\"//", "compat": {"x": null}},]}}} // c`))
	f.Fuzz(func(t *testing.T, data []byte) {
		original := bytes.Clone(data)
		entries, _ := parseModels("f", data)
		if json.Valid(original) && !bytes.Equal(original, data) {
			t.Errorf("plain JSON became %q", data)
		}
		for _, entry := range entries {
			s := &providerInfo{builtin: new(builtin), entry: &entry, stored: new(credential), config: &Config{Getenv: os.Getenv}}
			for _, r := range s.refs() {
				_, err := json.Marshal(s.model(r.id))
				assert.NoError(t, err)
			}
		}
	})
}

func BenchmarkStart(b *testing.B) {
	for name, model := range map[string]string{"default": "", "exact": "openrouter/moonshotai/kimi-k2.7-code", "fuzzy": "sonnet"} {
		b.Run(name, func(b *testing.B) {
			config := setup{env: "OPENROUTER_API_KEY=k"}.load(b).config
			b.ReportAllocs()
			for b.Loop() {
				r, err := Load(config)
				assert.NoError(b, err)
				_, _, err = r.Select(Choice{Model: model})
				assert.NoError(b, err)
			}
		})
	}
}
