//go:build external

// Package bodies holds one conversation with Pi and with tau on each wire API,
// and compares their requests value by value. A difference that is not
// deliberate fails the test, and so does a deliberate one that is gone.
package bodies

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// claudeByChat is defined in models.json, since the catalog reaches every Claude by the Messages API.
const claudeByChat = "anthropic/claude-by-chat"

var targets = []target{
	{"anthropic", "anthropic", "claude-haiku-4-5", "short"},
	{"anthropic", "anthropic", "claude-sonnet-4-6", "long"},
	{"anthropic", "anthropic", "claude-opus-5-5", "short"},
	{"anthropic", "openrouter", "anthropic/claude-opus-5.5", "short"},
	{"responses", "openai", "gpt-4.1", "short"},
	{"responses", "openai", "gpt-5.2", "long"},
	{"responses", "openai", "gpt-6.2-sol", "long"},
	{"responses", "xai", "grok-4.7", "short"},
	{"gemini", "google", "gemini-2.5-flash", "short"},
	{"gemini", "google", "gemini-4-argon", "short"},
	{"chat", "cerebras", "gpt-oss-120b", "short"},
	{"chat", "deepseek", "deepseek-v4-pro", "short"},
	{"chat", "groq", "openai/gpt-oss-120b", "short"},
	{"chat", "huggingface", "moonshotai/Kimi-K2.7-Code", "short"},
	{"chat", "together", "moonshotai/Kimi-K3", "short"},
	{"mistral", "mistral", "mistral-medium-latest", "short"},
	{"openrouter", "openrouter", "moonshotai/kimi-k2.7-code", "short"},
	{"openrouter", "openrouter", claudeByChat, "short"},
}

func TestRequestsDifferOnlyOnPurpose(t *testing.T) {
	used, compared := map[string]bool{}, 0
	for _, m := range targets {
		t.Run(m.String(), func(t *testing.T) {
			// In a subtest, so that the programs' output is logged only if a play fails.
			var pi, tau []request
			if !t.Run("play", func(t *testing.T) { pi, tau = play(t, "pi", m), play(t, "tau", m) }) {
				return
			}
			compared++
			for i := range pi {
				for _, line := range unexplained(t, pi[i], tau[i], used) {
					t.Errorf("request %d: %.300s", i+1, line)
				}
			}
		})
	}
	for _, d := range deliberate {
		if !used[d.name] && compared == len(targets) {
			t.Errorf("the difference %s is gone", d.name)
		}
	}
}

// unexplained returns the differences that are not deliberate, and notes in used
// which of the deliberate ones it met.
func unexplained(t *testing.T, pi, tau request, used map[string]bool) []string {
	var piBody, tauBody object
	pi.body.Decode(t, &piBody)
	tau.body.Decode(t, &tauBody)
	compare := func() []string { return differences(flatten(pi, piBody), flatten(tau, tauBody)) }
	for _, d := range deliberate {
		if before := compare(); d.align != nil {
			d.align(piBody, tauBody)
			used[d.name] = used[d.name] || !slices.Equal(before, compare())
		}
	}
	return slices.DeleteFunc(compare(), func(line string) bool {
		for _, d := range deliberate {
			if slices.ContainsFunc(d.lines, func(pattern string) bool { return regexp.MustCompile("^" + pattern + "$").MatchString(line) }) {
				used[d.name] = true
				return true
			}
		}
		return false
	})
}

// differences returns lines of the form "PATH: PI -> TAU"; "none" is an absent value.
func differences(pi, tau map[string]string) (lines []string) {
	both := maps.Clone(pi)
	maps.Copy(both, tau)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if pi[path] != tau[path] {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", path, cmp.Or(pi[path], "none"), cmp.Or(tau[path], "none")))
		}
	}
	return lines
}

// transportHeader matches what HTTP libraries add by themselves.
var transportHeader = regexp.MustCompile(`^(accept.*|connection|content-length|sec-fetch-mode|user-agent|x-stainless-.*|x-goog-api-client)$`)

// flatten returns the route, the headers and each leaf of the body, by path.
func flatten(r request, body object) map[string]string {
	leaves := map[string]string{"route": r.route}
	for name, values := range r.header {
		if name = strings.ToLower(name); !transportHeader.MatchString(name) {
			leaves["header."+name] = strings.Join(values, ",")
		}
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		if members, _ := value.(object); len(members) > 0 {
			for key, member := range members {
				walk(path+"."+key, member)
			}
		} else if array, _ := value.([]any); len(array) > 0 {
			for i, item := range array {
				walk(fmt.Sprint(path, ".", i), item)
			}
		} else {
			text, _ := json.Marshal(value)
			leaves[path] = string(text)
		}
	}
	walk("body", body)
	return leaves
}
