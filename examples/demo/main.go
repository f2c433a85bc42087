// Command demo has tau fix a failing test, looks at the session, and undoes the fix.
// The model's replies are scripted in replay.jsonl; the tools really run.
//
// Usage, with the three programs on PATH: demo FOLDER
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The project is its own module, which cannot be embedded, so it is found by path.
const source = "examples/demo"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: demo FOLDER, which must not exist, from the top of the repository")
	}
	dir, err := filepath.Abs(os.Args[1])
	check(err)
	replay, err := filepath.Abs(filepath.Join(source, "replay.jsonl"))
	check(err)
	project := filepath.Join(dir, "project")
	check(os.CopyFS(project, os.DirFS(filepath.Join(source, "project"))))
	check(os.Setenv("TAU_AGENT_DIR", filepath.Join(dir, "agent")))
	check(os.Chdir(project))
	makeRepository()

	converse(`{"id":"1","type":"prompt","message":"A test is failing. Find the cause and fix it."}`, replay)
	show("go", "test", "./...")
	tree := show("tau-session", "tree")
	show("tau-session", "stats")
	page := filepath.Join(dir, "session.html")
	show("tau-export", "-o", page)
	show("tau-session", "diff")
	prompt := entryOf(tree, "user")
	show("tau-session", "restore", "--at", prompt)
	show("tau-session", "fork", "--at", prompt)
	fmt.Printf("\nOpen %s in a browser to read the session.\n", page)
}

// makeRepository lets tau track commands too. Without git, the demo still tracks the edit.
func makeRepository() {
	if _, err := exec.LookPath("git"); err == nil {
		check(exec.Command("git", "init", "--quiet").Run())
	}
}

// A record has the fields of the protocol that the demo shows.
type record struct {
	Type, ToolName, Error string
	Args                  struct{ Command, Path string }
	AssistantMessageEvent struct{ Type, Delta string }
	Message               struct{ ErrorMessage string }
	Result                struct {
		Content []struct{ Text string }
		Details struct{ Diff string }
	}
}

func converse(command, replay string) {
	fmt.Printf("$ echo '%s' | tau --mode rpc --track --replay replay.jsonl\n", command)
	tau := exec.Command("tau", "--mode", "rpc", "--track", "--replay", replay)
	tau.Stdin = strings.NewReader(command)
	tau.Stderr = os.Stderr
	stdout, err := tau.StdoutPipe()
	check(err)
	check(tau.Start())
	for records := json.NewDecoder(stdout); ; {
		var r record
		if err := records.Decode(&r); err == io.EOF {
			break
		} else {
			check(err)
		}
		r.print()
	}
	check(tau.Wait())
}

func (r *record) print() {
	if problem := cmp.Or(r.Error, r.Message.ErrorMessage); problem != "" {
		log.Fatal(problem)
	}
	switch cmp.Or(r.AssistantMessageEvent.Type, r.Type) {
	case "text_start", "text_end":
		fmt.Println()
	case "text_delta":
		fmt.Print(r.AssistantMessageEvent.Delta)
	case "tool_execution_start":
		fmt.Printf("  [%s] %s\n", r.ToolName, cmp.Or(r.Args.Command, r.Args.Path))
	case "tool_execution_end":
		for line := range strings.Lines(cmp.Or(r.Result.Details.Diff, r.Result.Content[0].Text)) {
			fmt.Println("  |", strings.TrimSuffix(line, "\n"))
		}
	}
}

// show runs a command as if it had been typed, and returns its output.
func show(program string, args ...string) string {
	fmt.Printf("\n$ %s %s\n", program, strings.Join(args, " "))
	var output strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdout = io.MultiWriter(os.Stdout, &output)
	cmd.Stderr = os.Stderr
	check(cmd.Run())
	return output.String()
}

// entryOf returns the id of the first entry with a role in the output of tree.
func entryOf(tree, role string) string {
	before, _, _ := strings.Cut(tree, " "+role+" ")
	words := strings.Fields(before)
	return words[len(words)-1]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
