package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"tau/internal/protocol"
	"tau/internal/sandbox"
	"tau/internal/secret"
	"tau/internal/tools"
	"tau/jsonl"
	"tau/loop"
)

// stopGrace is how long cancelled requests get to clean up when the server ends.
const stopGrace = 200 * time.Millisecond

// A server runs the built-in tools for one client.
type server struct {
	tools    tools.Config // each request fills in the shell
	handlers map[string]Handler
	inside   *sandbox.Inside // nil unless this process is confined

	writing sync.Mutex
	out     io.Writer
	cancels sync.Map // a running request's id to its context.CancelFunc
}

// Serve implements "tau --mode tools", which runs the tools for a tau that has --tools-in.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	if config.Mode != sandbox.Off {
		return relayToSandbox(ctx, config, in, out)
	}
	defer config.Jobs.Kill()
	s := &server{tools: tools.Config{Cwd: config.Cwd, Jobs: config.Jobs}, handlers: config.Handlers, out: out}
	return s.serve(ctx, in)
}

// ServeInside serves the tools in the process that a sandbox has confined.
func ServeInside(inside *sandbox.Inside, handlers map[string]Handler, jobs *tools.Jobs) error {
	defer inside.Leave()
	s := &server{tools: tools.Config{Cwd: inside.Cwd(), Jobs: jobs}, handlers: handlers, inside: inside, out: os.Stdout}
	return s.serve(context.Background(), os.Stdin)
}

// relayToSandbox stays outside, to remove the scratch folder afterwards.
func relayToSandbox(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	box, err := sandbox.New(config.Policy)
	if err != nil {
		return err
	}
	process, err := box.Start()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { process.Stop() })
	var inputEnded atomic.Bool
	go func() {
		io.Copy(process.Stdin, in)
		inputEnded.Store(true)
		process.Stdin.Close()
	}()
	io.Copy(out, process.Stdout)
	how := process.Stop()
	if !inputEnded.Load() {
		return errors.New("the sandbox is gone: " + how)
	}
	return nil
}

// serve answers requests until in or ctx ends. A client that has said hello is
// gone when in ends, so its requests are cancelled. Others, such as a line from
// echo, still get their replies.
func (s *server) serve(ctx context.Context, in io.Reader) error {
	secrets := new(secret.Set) // a server is never sent a key, so these are all that it can mask in logs
	secrets.AddEnviron(os.Environ())
	s.tools.Secrets = secrets
	ended := make(chan error, 3)
	endSoon := func(err error) { time.AfterFunc(stopGrace, func() { ended <- err }) }
	context.AfterFunc(ctx, func() { endSoon(nil) })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		var requests sync.WaitGroup
		saidHello, err := s.read(ctx, in, &requests)
		if saidHello || err != nil {
			cancel()
			endSoon(err)
		}
		requests.Wait()
		ended <- err
	}()
	return <-ended
}

func (s *server) read(ctx context.Context, in io.Reader, requests *sync.WaitGroup) (saidHello bool, err error) {
	lines := jsonl.NewReader(in, maxRecord)
	for {
		line, err := lines.Next()
		if err == io.EOF {
			return saidHello, nil
		}
		if err != nil {
			return saidHello, fmt.Errorf("line %d: %w", lines.Line(), err)
		}
		if err := s.inside.CheckHidden(); err != nil {
			return saidHello, err
		}
		r := parseRecord(line)
		switch r.Type {
		case "request":
			saidHello = saidHello || r.Method == methodHello
			ctx, cancel := context.WithCancel(ctx)
			s.cancels.Store(r.ID, cancel)
			requests.Go(func() {
				s.answer(ctx, r)
				s.cancels.Delete(r.ID)
				cancel()
			})
		case "cancel":
			if cancel, ok := s.cancels.Load(r.ID); ok {
				cancel.(context.CancelFunc)()
			}
		default:
			s.send(outgoing{Type: "reply", ID: r.ID, Error: fmt.Sprintf("line %d is not a request or a cancel", lines.Line())})
		}
	}
}

func (s *server) answer(ctx context.Context, request incoming) {
	progress := func(update any) { s.send(outgoing{Type: "progress", ID: request.ID, Result: update}) }
	result, err := s.handle(ctx, request.Method, request.Params, progress)
	if err == nil {
		err = s.send(outgoing{Type: "reply", ID: request.ID, Result: result})
	}
	if err != nil {
		s.send(outgoing{Type: "reply", ID: request.ID, Error: cmp.Or(err.Error(), "it failed")})
	}
}

// send fails only if it cannot encode the record. A client that is gone also ends the input.
func (s *server) send(r outgoing) error {
	line, err := r.line()
	if err != nil {
		return fmt.Errorf("cannot return the result: %w", err)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.out.Write(line)
	return nil
}

func (s *server) handle(ctx context.Context, method string, encoded json.RawMessage, progress func(any)) (any, error) {
	if handler := s.handlers[method]; handler != nil {
		return handler(ctx, s.tools.Cwd, encoded)
	}
	if method == methodHello {
		state, description := s.inside.Describe()
		return greeting{s.tools.Cwd, state, description}, nil
	}
	var p params
	if err := json.Unmarshal(encoded, &p); err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	config := s.tools
	config.ShellPath = p.ShellPath
	config.ShellPrefix = p.ShellPrefix
	config.CommandWait = time.Duration(p.WaitMs) * time.Millisecond
	config.Env = func() []string { return p.Env }
	switch method {
	case methodTool:
		return s.runTool(ctx, config, p.ToolCall, progress)
	case methodUserShell:
		return s.runShell(ctx, config, p.Command, progress)
	case methodPath:
		return pathResult{config.Path(p.ToolName, p.Args)}, nil
	case methodPreview:
		return config.Preview(ctx, p.ToolName, p.Args)
	case methodRunning:
		return config.Jobs.StillRunning(ctx, p.Slow), nil
	}
	return nil, fmt.Errorf("the tools' process has no method %.80q; is it the same version of tau?", method)
}

func (s *server) runTool(ctx context.Context, config tools.Config, call protocol.ToolCall, progress func(any)) (any, error) {
	for _, tool := range tools.Builtin(config) {
		if tool.Name != call.ToolName {
			continue
		}
		result, err := tool.Run(ctx, loop.ToolCall{
			ID: call.ToolCallID, Name: tool.Name, Arguments: call.Args,
			Progress: func(partial loop.ToolResult) { progress(partial) },
		})
		if err != nil {
			return nil, errors.New(err.Error() + s.inside.Explain(tool.Name, err.Error(), true))
		}
		if len(result.Content) > 0 && result.Content[0].Type == loop.BlockText {
			result.Content[0].Text += s.inside.Explain(tool.Name, result.Content[0].Text, result.IsError)
		}
		return result, nil
	}
	return nil, fmt.Errorf("there is no tool named %.80q", call.ToolName)
}

func (s *server) runShell(ctx context.Context, config tools.Config, command string, progress func(any)) (any, error) {
	result, err := tools.RunShell(ctx, config, command, func(chunk string) { progress(userShellChunk{chunk}) })
	failed := result.ExitCode != nil && *result.ExitCode != 0
	if note := s.inside.Explain("bash", result.Output, failed); note != "" {
		progress(userShellChunk{note})
		result.Output += note
	}
	return result, err
}
