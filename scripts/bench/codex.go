//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// This group is a whole print run with one sandboxed command, beside Codex.

// codexConfig points Codex at the model, and turns off all that would reach further.
const codexConfig = `model = "smart"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
[analytics]
enabled = false
[feedback]
enabled = false
[otel]
exporter = "none"
metrics_exporter = "none"
[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
[model_providers.mock]
name = "mock"
base_url = "URL/v1"
wire_api = "responses"
`

// A oneCommand is a model on the Responses API that calls for one command and then answers.
type oneCommand struct {
	pid     atomic.Int64 // of the program that is being measured
	peakKiB atomic.Int64 // of its processes, when it came back with the output
}

func (m *oneCommand) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect || r.URL.IsAbs() { // the model is also the proxy, so nothing gets out
		check(fmt.Errorf("a program tried to reach %s", r.Host))
	}
	if r.URL.Path != "/v1/responses" {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	item := `{"type":"function_call","id":"fc_1","call_id":"call_1","name":"bash","arguments":"{\"command\":\"expr 4200 + 42\"}"}`
	if bytes.Contains(body, []byte(`"exec_command"`)) {
		item = strings.NewReplacer("bash", "exec_command", `\"command\"`, `\"cmd\"`).Replace(item)
	}
	if _, output, ran := bytes.Cut(body, []byte(`"function_call_output"`)); ran {
		if !bytes.Contains(output, []byte("4242")) {
			check(fmt.Errorf("the command did not run: %.500s", output))
		}
		m.peakKiB.Store(int64(peakOfTree(int(m.pid.Load()))))
		item = `{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"type":"response.output_item.added","output_index":0,"item":%s}`+"\n\n", item)
	fmt.Fprintf(w, `data: {"type":"response.output_item.done","output_index":0,"item":%s}`+"\n\n", item)
	io.WriteString(w, `data: {"type":"response.completed","response":{"id":"resp_1","status":"completed",`+
		`"usage":{"input_tokens":100,"output_tokens":10,"total_tokens":110}}}`+"\n\n")
}

func besideCodex() {
	model := new(oneCommand)
	server := httptest.NewServer(model)
	defer server.Close()
	home := newHome(server.URL + "/v1")
	project := filepath.Join(home, "project")
	for _, dir := range []string{project, home + "/.codex", home + "/tmp"} {
		check(os.Mkdir(dir, 0o700))
	}
	check(exec.Command("git", "init", "--quiet", project).Run())
	check(os.WriteFile(home+"/.codex/config.toml", []byte(strings.Replace(codexConfig, "URL", server.URL, 1)), 0o600))
	models, err := os.ReadFile(home + "/agent/models.json")
	check(err)
	check(os.WriteFile(home+"/agent/models.json", bytes.Replace(models, []byte("completions"), []byte("responses"), 1), 0o600))

	flags := map[string][]string{
		"tau":   {"-p", "--sandbox", "workspace", "Run it"},
		"codex": {"exec", "--sandbox", "workspace-write", "Run it"},
	}
	compare("A whole print run with one sandboxed command", 3**runs, []string{"tau", "codex"}, func(program string) cost {
		var stdout, stderr bytes.Buffer
		cmd := command(home, program, flags[program]...)
		cmd.Dir = project
		cmd.Env = append(cmd.Env, "TMPDIR="+home+"/tmp", "HTTPS_PROXY="+server.URL, "HTTP_PROXY="+server.URL, "NO_PROXY=127.0.0.1")
		cmd.Stdout = &stdout
		cmd.Stderr = &stderr
		started := time.Now()
		check(cmd.Start())
		model.pid.Store(int64(cmd.Process.Pid))
		err := cmd.Wait()
		wall := time.Since(started)
		if err != nil || stdout.String() != "Done.\n" {
			check(fmt.Errorf("%s: %v, and printed %q\n%s", cmd, err, &stdout, &stderr))
		}
		return cost{wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), int(model.peakKiB.Load())}
	})
}
