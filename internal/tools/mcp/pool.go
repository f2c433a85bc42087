// Package mcp connects to Model Context Protocol servers and presents their tools as [loop.Tool]
// values. The RPC server starts a [Pool] for each working directory.
//
// A Pool runs one server for each entry of mcp.json. A server restarts its process when needed and
// keeps its list of tools current through a client. The client speaks MCP, in JSON-RPC messages,
// over a stdio or HTTP transport.
//
// A server that is slow, crashes or floods its output is reported through Options.OnError, and never
// blocks the other servers.
package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tau/internal/secret"
	"tau/loop"
)

// startTimeout is how long [Pool.Wait] waits for a server. A slower one can still start later.
const startTimeout = 10 * time.Second

// Options is what a pool needs from its host. The callbacks are called one at a
// time, from the pool's goroutines, and must not call [Pool.Close].
type Options struct {
	Cwd     string      // where servers start, and the root they are told of
	Version string      // tau's version
	Env     []string    // NAME=value, for the variables in an entry
	Secrets *secret.Set // learns the credentials in env and headers

	// MayRestart, if set, can forbid starting a child again that has died.
	MayRestart func() bool

	// OnTools gives all of a server's tools, each time they change, and what it
	// wants a model to know about them. A server that has failed has none.
	OnTools func(server string, tools []loop.Tool, instructions string)
	// OnError reports that a server failed, or misbehaved for the first time.
	OnError func(server string, err error)
}

// A Pool is a set of running servers.
type Pool struct {
	options   Options
	prefixes  map[string]string // of tool names, by server
	starting  sync.WaitGroup
	ctx       context.Context // ends at Close
	stop      context.CancelFunc
	running   sync.WaitGroup
	callbacks sync.Mutex
}

// Start connects to the enabled servers in parallel, in the background.
func Start(config Config, options Options) *Pool {
	p := &Pool{options: options, prefixes: map[string]string{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for name, e := range config.servers {
		if e.enabled() {
			p.prefixes[name] = "mcp__" + toWord(name) + "__"
			options.Secrets.AddFoundIn(e.commandLine())
		}
	}
	for name := range p.prefixes {
		s := &server{pool: p, name: name, entry: config.servers[name], clients: make(chan *client)}
		starting, started := context.WithTimeout(context.Background(), startTimeout)
		s.started = started
		p.running.Go(func() { s.run(p.ctx) })
		p.starting.Go(func() {
			<-starting.Done()
			if starting.Err() == context.DeadlineExceeded {
				s.report(fmt.Errorf("it has not started within %v; its tools are added when it does", startTimeout))
			}
		})
	}
	return p
}

// Wait returns once every server has listed its tools, failed, or exceeded [startTimeout].
func (p *Pool) Wait() { p.starting.Wait() }

// Close ends every connection and child, and waits for that and for any running
// callback. It takes well under a second, whatever the servers do.
func (p *Pool) Close() {
	p.stop()
	p.running.Wait()
	p.starting.Wait()
}

// callBack runs one of the host's callbacks, unless the pool is closing.
func (p *Pool) callBack(callback func()) {
	p.callbacks.Lock()
	defer p.callbacks.Unlock()
	if p.ctx.Err() == nil {
		callback()
	}
}
