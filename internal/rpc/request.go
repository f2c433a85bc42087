package rpc

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tau/internal/rawjson"
)

// A request is a question from tau to a peer: run a tool, a command or a hook.
type request struct {
	method   string
	params   any
	result   any              // a struct to decode the reply into, or nil
	patience time.Duration    // how long the peer may be silent
	progress func(toolResult) // or nil

	replies chan []byte
	updates chan []byte // the latest progress record
}

// ask sends r and waits for the reply. A failure of the peer, as opposed to an
// abort or a tool's own error, is also reported as an extension_error.
func (p *Peer) ask(ctx context.Context, r *request) error {
	if ctx.Err() != nil {
		return errAborted
	}
	r.replies, r.updates = make(chan []byte, 1), make(chan []byte, 1)
	id := p.track(r)
	defer p.untrack(id)
	out := rawjson.Builder(nil).Open().String("type", "request").String("id", id).String("method", r.method)
	// Not masked: what a hook hands back must be what it was given.
	p.enqueue(rawjson.Builder(appendValue(out.Key("params"), r.params)).Close())

	reply, err := p.waitForReply(ctx, r)
	if err != nil {
		p.send(rawjson.Builder(nil).Open().String("type", "cancel").String("id", id).Close())
		if p.extension != nil {
			p.server.cancelDialogs(p)
		}
	} else if err = errorIn(reply); err != nil && r.method == "tool" {
		return err
	} else if err == nil && r.result != nil {
		err = decodeResult(reply, r.result)
	}
	if err != nil && err != errAborted {
		p.server.ReportError(p.name(), r.method, err)
		err = fmt.Errorf("extension %s: %w", p.name(), err)
	}
	return err
}

var errAborted = errors.New("aborted")

func (p *Peer) waitForReply(ctx context.Context, r *request) ([]byte, error) {
	silence := time.NewTimer(r.patience)
	defer silence.Stop()
	for {
		select {
		case reply := <-r.replies:
			return reply, nil
		case update := <-r.updates:
			var partial toolResult
			if r.progress != nil && decodeResult(update, &partial) == nil {
				r.progress(partial)
			}
		case <-silence.C:
			// Time that the user takes over a dialog is not the peer's silence.
			if !p.server.hasDialog(p) {
				return nil, fmt.Errorf("no reply within %v", r.patience)
			}
		case <-p.gone:
			if len(r.replies) == 0 {
				return nil, errors.New("it has stopped")
			}
		case <-ctx.Done():
			return nil, errAborted
		}
		silence.Reset(r.patience)
	}
}

func errorIn(reply []byte) error {
	switch failure := rawjson.Get(reply, "error"); {
	case rawjson.IsNull(failure):
		return nil
	case rawjson.IsString(failure):
		return errors.New(rawjson.String(failure))
	default:
		return errors.New(string(failure))
	}
}

// decodeResult insists on a result, or a misplaced "block" would allow a call.
func decodeResult(reply []byte, into any) error {
	result := rawjson.Get(reply, "result")
	switch {
	case result == nil:
		return errors.New(`its reply has neither "result" nor "error"`)
	case result[0] != '{':
		return errors.New(`field "result" must be an object`)
	}
	err := decode(result, into)
	if checked, ok := into.(interface{ check() error }); ok && err == nil {
		return checked.check()
	}
	return err
}

func (p *Peer) track(r *request) (id string) {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	if p.requests == nil {
		p.requests = map[string]*request{}
	}
	id = p.server.newID("request-")
	p.requests[id] = r
	return id
}

func (p *Peer) untrack(id string) {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	delete(p.requests, id)
}

// newID needs mu held.
func (s *Server) newID(prefix string) string {
	s.lastID++
	return prefix + strconv.Itoa(s.lastID)
}

// takeAnswer passes on a reply or progress. One for a request that is over is
// dropped: it lost a race with an abort or a timeout, which the peer could not avoid.
func takeAnswer(c *call) (any, error) {
	p, id := c.peer, rawjson.String(c.id)
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	r := p.requests[id]
	if r == nil {
		return nil, errResponds
	}
	if p.extension != nil {
		p.extension.meter.lines-- // it was asked for
	}
	if c.command.name == "progress" {
		r.update(c.line)
	} else {
		delete(p.requests, id)
		r.replies <- c.line
	}
	return nil, errResponds
}

// update shows that the peer is alive. Progress is the whole result so far, so
// a newer record replaces one that is still waiting. It needs server.mu held.
func (r *request) update(record []byte) {
	select {
	case <-r.updates:
	default:
	}
	r.updates <- record
}
