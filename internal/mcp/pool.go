// Package mcp offers the tools of Model Context Protocol servers to the loop.
//
// A [Pool] runs one server per entry of mcp.json. A server lists tools through a
// client, which speaks MCP over a conn, which speaks JSON-RPC over a transport.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"tau/internal/secret"
	"tau/internal/settings"
	"tau/internal/text/ansi"
	"tau/loop"
)

const (
	// startTimeout is how long [Pool.Ready] waits for a server, which may yet start.
	startTimeout = 10 * time.Second
	// relistPause limits how often a server can make us list its tools again.
	relistPause = 250 * time.Millisecond
)

// Options is what a pool needs from its host. The callbacks are called one at a
// time, from the pool's goroutines, and must not call [Pool.Close].
type Options struct {
	Cwd     string              // where servers start, and the root they are told of
	Version string              // ours
	Getenv  func(string) string // for ${NAME} in env and headers; nil means os.Getenv
	Secrets *secret.Set         // learns the credentials in env and headers; may be nil

	// OnTools gives all of a server's tools, each time they change. A server
	// that has failed has none.
	OnTools func(server string, tools []loop.Tool)
	// OnError reports that a server failed, or misbehaved for the first time.
	OnError func(server string, err error)
}

// A Pool is a set of running servers.
type Pool struct {
	options   Options
	prefixes  map[string]string // of tool names, by server
	ready     chan struct{}
	stop      context.CancelFunc
	running   sync.WaitGroup
	callbacks sync.Mutex
}

// Start returns at once, and connects to the enabled servers side by side.
func Start(config Config, options Options) *Pool {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	if options.Secrets == nil {
		options.Secrets = &secret.Set{}
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Pool{options: options, prefixes: map[string]string{}, ready: make(chan struct{}), stop: stop}
	for name, e := range config.servers {
		if e.enabled() {
			p.prefixes[name] = "mcp__" + toWord(name) + "__"
			options.Secrets.AddPublic(name, e.URL, e.Cwd)
			options.Secrets.AddCommand(append([]string{e.Command}, e.Args...)...)
		}
	}
	if len(p.prefixes) == 0 {
		close(p.ready)
		return p
	}
	var starting sync.WaitGroup
	for name := range p.prefixes {
		s := &server{pool: p, name: name, entry: config.servers[name]}
		started := make(chan struct{})
		markStarted := sync.OnceFunc(func() { close(started) })
		p.running.Go(func() { s.run(ctx, markStarted) })
		starting.Go(func() {
			select {
			case <-started:
			case <-time.After(startTimeout):
				s.report(fmt.Errorf("it has not started within %v; its tools are added when it does", startTimeout))
			}
		})
	}
	p.running.Go(func() {
		starting.Wait()
		close(p.ready)
	})
	return p
}

// Ready is closed when every server has had its tools, its failure or its
// lateness reported.
func (p *Pool) Ready() <-chan struct{} { return p.ready }

// Close ends every connection and child, and waits for that and for any running
// callback. It takes well under a second, whatever the servers do.
func (p *Pool) Close() {
	p.stop()
	p.running.Wait()
}

// A server is one entry at work. Only its own goroutine changes it.
type server struct {
	pool   *Pool
	name   string
	entry  entry
	client *client
	listed []toolInfo
	warned bool
}

func (s *server) run(ctx context.Context, started func()) {
	defer started()
	err := s.entry.problem
	if err == nil {
		s.client, err = dial(ctx, &s.entry, &s.pool.options)
	}
	if err == nil {
		defer s.client.close()
		err = s.serve(ctx, started)
	}
	if ctx.Err() != nil {
		return
	}
	if len(s.listed) > 0 {
		s.publish(nil)
	}
	s.report(err)
	started() // now, since the deferred close waits for the child
}

// serve keeps the server's tools current, and returns why it no longer can.
func (s *server) serve(ctx context.Context, started func()) error {
	c := s.client
	err := c.handshake(ctx)
	if err == nil {
		err = s.list(ctx)
	}
	if err != nil {
		if len(c.warnings) > 0 {
			err = fmt.Errorf("%w; before that, %w", err, <-c.warnings)
		}
		return err
	}
	if len(c.warnings) > 0 {
		s.warnOnce(<-c.warnings)
	}
	started()
	changed := c.changed // nil during the pause after each listing
	var rested <-chan time.Time
	for {
		select {
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		case err := <-c.warnings:
			s.warnOnce(err)
		case <-rested:
			changed = c.changed
		case <-changed:
			if err := s.list(ctx); err != nil {
				c.warn(err) // the old list still serves
			}
			changed = nil
			rested = time.After(relistPause)
		}
	}
}

func (s *server) list(ctx context.Context) error {
	listed, err := s.client.listTools(ctx)
	if err != nil || reflect.DeepEqual(listed, s.listed) {
		return err
	}
	s.listed = listed
	s.publish(s.tools())
	return nil
}

func (s *server) publish(tools []loop.Tool) {
	s.pool.callbacks.Lock()
	defer s.pool.callbacks.Unlock()
	s.pool.options.OnTools(s.name, tools)
}

func (s *server) warnOnce(err error) {
	if !s.warned && s.client.ctx.Err() == nil {
		s.warned = true
		s.report(err)
	}
}

func (s *server) report(err error) {
	s.pool.callbacks.Lock()
	defer s.pool.callbacks.Unlock()
	s.pool.options.OnError(s.name, s.pool.describe(s.name, err))
}

// describe makes an error, which may quote the server, short and safe to show.
func (p *Pool) describe(server string, err error) error {
	text := ansi.Strip(fmt.Sprintf("MCP server %s: %v", server, err))
	return errors.New(clip(p.options.Secrets.MaskText(text), 4<<10))
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// resolve expands the values of an entry's env or headers, and registers those
// that are credentials. Masking all would mangle paths and ordinary words.
func (o *Options) resolve(ctx context.Context, field string, values map[string]string) (map[string]string, error) {
	resolved := make(map[string]string, len(values))
	for name, value := range values {
		value, err := settings.ResolveValue(ctx, value, o.Getenv)
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", field, name, err)
		}
		resolved[name] = value
		o.Secrets.AddNamed(name, value)
	}
	return resolved, nil
}
