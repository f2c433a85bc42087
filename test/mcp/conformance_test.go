//go:build external

package mcp_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"tau/test/tautest"
)

// TestOfficialSuite runs each client scenario of @modelcontextprotocol/conformance,
// in each revision, but those for what tau does not offer. The suite starts a
// server on this machine, and then [TestAsTheSuitesClient] with its address.
func TestOfficialSuite(t *testing.T) {
	listing, err := exec.Command("conformance", "list", "--client").Output()
	if err != nil {
		t.Fatal(err)
	}
	runs := 0
	for _, match := range regexp.MustCompile(`(?m)^ +- (\S+) \[(.*)\]$`).FindAllStringSubmatch(string(listing), -1) {
		scenario, revisions := match[1], match[2]
		if strings.HasPrefix(scenario, "auth/") || strings.HasPrefix(scenario, "elicitation-") || revisions == "extension" {
			continue
		}
		for revision := range strings.SplitSeq(revisions, ",") {
			runs++
			t.Run(scenario+"@"+revision, func(t *testing.T) { runScenario(t, scenario, revision) })
		}
	}
	if runs < 14 {
		t.Errorf("found only %d runs in\n%s", runs, listing)
	}
}

func runScenario(t *testing.T, scenario, revision string) {
	tautest.Binary(t, "tau") // built here, outside the suite's time limit
	cmd := exec.Command("conformance", "client", "--scenario", scenario, "--spec-version", revision,
		"--timeout", "120000", "--command", os.Args[0]+" -test.run=TestAsTheSuitesClient")
	output, err := cmd.CombinedOutput()
	tally := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`).Find(output)
	if err != nil || tally == nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%s", tally)
}

// TestAsTheSuitesClient plays a model that calls every tool that tau offers.
func TestAsTheSuitesClient(t *testing.T) {
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") == "" {
		t.Skip("only the suite starts this")
	}
	protocol := "auto"
	if revision := os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION"); revision == "2026-07-28" {
		protocol = revision
	}
	var context struct {
		ToolCalls []struct {
			Name      string
			Arguments json.RawMessage
		}
	}
	tautest.Record(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")).Decode(t, &context)
	arguments := map[string]string{"add_numbers": `{"a":5,"b":3}`, "valid_tool": `{"region":"north"}`}
	for _, call := range context.ToolCalls {
		arguments[call.Name] = string(call.Arguments)
	}

	replies := make(chan tautest.Reply, 2)
	s := tautest.NewSandbox(t, tautest.Serve(t, func(*tautest.Request) tautest.Reply { return <-replies }))
	address := flag.Arg(0)
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") == "sse-retry" {
		address = withListeningFirst(t, address)
	}
	entry := fmt.Sprintf(`{"mcpServers":{"s":{"url":%q,"protocol":%q}}}`, address, protocol)
	tau := s.RPC("--no-builtin-tools", "--mcp-config", s.Write("servers.json", entry))
	for _, tool := range tau.Must("get_tools").List("tools") {
		name, isServers := strings.CutPrefix(tool.Text("name"), "mcp__s__")
		if !isServers {
			continue
		}
		if name == "json_schema_2020_12_tool" { // the scenario wants it back as tau holds it
			arguments["json_schema_echo"] = `{"schema":` + tool.Get("parameters").String() + `}`
		}
		replies <- tautest.Use(tool.Text("name"), cmp.Or(arguments[name], "{}"))
		replies <- tautest.Say("Done.")
		t.Log(name, outcome(tau.Prompt("Go")))
	}
	if code := tau.Close(); code != 0 {
		t.Errorf("tau ended with %d", code)
	}
}

// withListeningFirst returns the address of a proxy that holds a tool call back until the server has
// answered the GET on which tau listens. The server of sse-retry takes any GET after a call for the
// one that resumes it.
func withListeningFirst(t *testing.T, address string) string {
	server, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	listening := make(chan struct{})
	markListening := sync.OnceFunc(func() { close(listening) })
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.Method == http.MethodGet {
			markListening()
		}
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(`"tools/call"`)) {
			select {
			case <-listening:
			case <-r.Context().Done():
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}
