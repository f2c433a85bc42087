package rpc

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tau/internal/protocol"
	"tau/internal/sys/inflight"
	"tau/internal/text/rawjson"
)

// A request is a question from tau to a peer: run a tool, a command or a hook.
type request struct {
	method   string
	params   any
	result   any                       // a struct to decode the reply into, or nil
	timeout  time.Duration             // how long the peer may be silent
	progress func(protocol.ToolResult) // or nil
}

var errAborted = errors.New("aborted")

// ask sends r and waits for the reply. A failure of the peer, as opposed to an
// abort or a tool's own error, is also reported as an extension_error.
func (p *peer) ask(ctx context.Context, r *request) error {
	reply, err := p.exchange(ctx, r)
	switch {
	case err == errAborted:
		return err
	case err != nil && p.extension != nil && p.extension.replaced.Load():
		return errReplaced
	case err != nil && p.extension != nil && !p.extension.hasRegistered.Load():
		err = errors.New("it did not start, or did not come back after a reload")
	case err == nil:
		err = errorIn(reply)
		if err != nil && r.method == protocol.MethodTool {
			return err
		}
	}
	if err == nil && r.result != nil {
		err = decodeResult(reply, r.result)
	}
	if err != nil {
		p.server.reportError(p.name(), r.method, err)
		return fmt.Errorf("extension %s: %w", p.name(), err)
	}
	return nil
}

// exchange sends r and returns the reply. If none comes, it cancels r.
func (p *peer) exchange(ctx context.Context, r *request) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, errAborted
	}
	id := p.server.newID("request-")
	pending := p.requests.Open(p.alive, id, 1) // progress is the whole result so far, so only the latest matters
	defer pending.Close()

	out := protocol.OpenRecord(nil, protocol.Request{}).String("id", id).String("method", r.method)
	out = protocol.AppendValue(out.Key("params"), r.params)
	p.sendUnmasked(out.Close()) // or a hook that returns its input would write the masks into it

	reply, err := p.waitForReply(ctx, r, pending)
	if err != nil {
		p.send(protocol.AppendRecord(nil, protocol.Cancel{ID: id}))
		if p.extension != nil {
			p.dialogs.FailAll(err)
		}
	}
	return reply, err
}

// waitForReply gives up when the peer has been silent for too long. Time that the
// user spends on the peer's dialog, or that the client takes to read, is not held
// against the peer: after either, it gets a whole period.
func (p *peer) waitForReply(ctx context.Context, r *request, pending *inflight.Request[[]byte]) ([]byte, error) {
	wasHeldUp := false
	for {
		reply, err := pending.Wait(ctx, r.timeout, r.reportProgress)
		if err != nil && ctx.Err() != nil {
			return nil, errAborted
		}
		if err != inflight.ErrSilent {
			return reply, err
		}
		heldUp := p.isHeldUp()
		if !heldUp && !wasHeldUp && p.openDialogs.Load() == 0 {
			return nil, fmt.Errorf("no reply within %v", r.timeout)
		}
		wasHeldUp = heldUp
	}
}

func (r *request) reportProgress(update []byte) {
	var partial protocol.ToolResult
	if r.progress != nil && decodeResult(update, &partial) == nil {
		r.progress(partial)
	}
}

func errorIn(reply []byte) error {
	failure := rawjson.Get(reply, "error")
	switch {
	case rawjson.IsNull(failure):
		return nil
	case rawjson.IsString(failure):
		return errors.New(rawjson.String(failure))
	}
	return errors.New(string(failure))
}

// decodeResult also checks what the type of a result cannot say, and shrinks its images. It requires the
// "result" field, or else a guard that put "block" beside it by mistake would allow the call.
func decodeResult(reply []byte, into any) error {
	result := rawjson.Get(reply, "result")
	if result == nil {
		return errors.New(`its reply has neither "result" nor "error"`)
	}
	if result[0] != '{' {
		return errors.New(`field "result" must be an object`)
	}
	if err := protocol.Unmarshal(result, into); err != nil {
		return err
	}
	switch r := into.(type) {
	case *protocol.ToolResult:
		if r.Usage != nil && r.Usage.Cost.Total < 0 {
			return errors.New(`field "usage.cost.total" must not be negative`)
		}
		return prepareContent("content", r.Content)
	case *protocol.SettleResult:
		if r.Message != nil {
			return prepareCustom((*protocol.CustomMessage)(r.Message))
		}
	case *protocol.StartResult:
		if r.Message != nil {
			return prepareCustom(r.Message)
		}
	case *protocol.Messages:
		return checkContext(r.Messages)
	case *protocol.Verdict:
		return checkArguments(r.Args)
	}
	return nil
}

// newID returns an id for a request or a dialog.
func (s *Server) newID(prefix string) string {
	return prefix + strconv.FormatInt(s.lastID.Add(1), 10)
}

// takeAnswer passes on a peer's answer to one of tau's requests or dialogs. One that nobody
// awaits is no error: it lost a race with an abort or a timeout.
func (c *call) takeAnswer() {
	wasAwaited := false
	switch id := rawjson.String(c.id); c.name {
	case protocol.Reply{}.Type():
		wasAwaited = c.peer.requests.Reply(id, c.line)
	case protocol.Progress{}.Type():
		wasAwaited = c.peer.requests.Progress(id, c.line)
	default:
		c.answerDialog()
	}
	if wasAwaited && c.peer.extension != nil {
		c.peer.extension.meter.ExcuseLine() // what tau asked for is no flood
	}
}
