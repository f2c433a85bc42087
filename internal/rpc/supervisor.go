package rpc

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"tau/internal/protocol"
	"tau/internal/sys/cli"
	"tau/internal/tools/mcp"
)

// finishTimeout is how long an extension may go on working after the session has ended.
const finishTimeout = 5 * time.Second

// A supervisor starts, replaces and stops a server's extensions and MCP servers.
type supervisor struct {
	server *Server

	mu       sync.Mutex
	running  []*extension
	pool     *mcp.Pool
	mcpFiles []string // that the pool was started from
	closed   bool
}

// StartExtensions starts the extensions and MCP servers of c in the background.
func (s *Server) StartExtensions(c ExtensionConfig) error { return s.supervisor.restart(c) }

// updateExtensions calls update with what the agent's current project asks for.
func (s *Server) updateExtensions(update func(ExtensionConfig) error) error {
	c, err := s.FindExtensions()
	if err != nil {
		return err
	}
	if c.mayBeTamperedWith() {
		s.Warnings.Warn("extensions and MCP servers go on as they are, since the sandboxed model can write their files")
		return nil
	}
	return update(c)
}

// restart replaces everything that is running with the programs of c, without waiting
// for them to start. After an error nothing has changed.
func (s *supervisor) restart(c ExtensionConfig) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	found := newSearch(c, s.server.Warnings.Warn)
	if err := found.addFlags(); err != nil {
		return err
	}
	if err := c.checkMCPFlags(); err != nil {
		return err
	}
	found.addFolders()

	done := s.server.beginStartup(extensionsOnly)
	defer done()
	guards := s.remove(s.running)
	s.running = nil
	for _, source := range found.inLoadOrder {
		// A guard that is no longer executable is started all the same, so that it fails and blocks.
		if !found.notExecutable[source.Path] || guards[source.Path] != nil {
			s.running = append(s.running, s.server.startExtension(source, c, guards[source.Path]))
			delete(guards, source.Path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(guards)) {
		s.server.Warnings.Warn("the guard " + path + " is no longer among the extensions, so tools run without it")
	}
	s.restartMCPLocked(c)
	return nil
}

// switchProject stops the programs that c does not have, and starts those that it adds.
// The rest keep running.
func (s *supervisor) switchProject(c ExtensionConfig) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	found := newSearch(c, s.server.Warnings.Warn)
	leaving := map[string]*extension{}
	for _, e := range s.running {
		leaving[e.Path] = e
		if e.Source == fromFlag {
			found.inLoadOrder = append(found.inLoadOrder, e.SourceInfo)
		}
	}
	found.addFolders()

	s.running = nil
	for _, source := range found.inLoadOrder {
		if e := leaving[source.Path]; e != nil {
			s.running = append(s.running, e)
			delete(leaving, source.Path)
		} else if !found.notExecutable[source.Path] {
			s.running = append(s.running, s.server.startExtension(source, c, nil))
		}
	}
	s.remove(slices.Collect(maps.Values(leaving)))
	s.server.setExtensions(s.running)
	if !slices.Equal(c.mcpFiles(), s.mcpFiles) {
		s.restartMCPLocked(c)
	}
	return nil
}

// remove stops extensions at once. It returns their guarding hooks, by path.
func (s *supervisor) remove(leaving []*extension) map[string][]string {
	guards := map[string][]string{}
	for _, e := range leaving {
		e.replaced.Store(true)
		if hooks := e.guardingHooks(); hooks != nil {
			guards[e.Path] = hooks
		}
	}
	stopAll(context.Background(), leaving, 0)
	s.server.mu.Lock()
	s.server.peers = slices.DeleteFunc(s.server.peers, func(p *peer) bool { return slices.Contains(leaving, p.extension) })
	s.server.mu.Unlock()
	for _, e := range leaving {
		e.started()
	}
	return guards
}

// setExtensions sets the order in which hooks run.
func (s *Server) setExtensions(inLoadOrder []*extension) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = nil
	for _, e := range inLoadOrder {
		s.peers = append(s.peers, e.peer)
	}
	s.peers = append(s.peers, s.client)
}

func stopAll(ctx context.Context, extensions []*extension, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stopping sync.WaitGroup
	for _, e := range extensions {
		stopping.Go(func() { e.stop(ctx) })
	}
	stopping.Wait()
}

func (s *supervisor) restartMCPLocked(c ExtensionConfig) {
	if s.pool != nil {
		s.pool.Close()
	}
	s.server.clearMCPTools()
	s.mcpFiles = c.mcpFiles()
	config, err := mcp.LoadConfig(s.mcpFiles...)
	if err != nil {
		s.server.reportError("mcp.json", "start", err)
	}
	if !c.NoMCP {
		for _, server := range c.MCPServers {
			config.Add(server)
		}
	}
	s.pool = mcp.Start(config, mcp.Options{
		Cwd:        c.Cwd,
		Version:    cli.Version,
		Env:        c.Env,
		MayRestart: func() bool { return !c.Sandboxed() }, // a sandboxed model may have written its files
		Secrets:    s.server.Secrets,
		OnTools:    s.server.setMCPTools,
		OnError:    func(server string, err error) { s.server.reportError("mcp:"+server, "mcp", err) },
	})
	started := s.server.beginStartup(mcpToo)
	pool := s.pool
	go func() {
		pool.Wait()
		started()
	}()
}

// close ends every program. An extension may first act on the events that it has
// been sent, for as long as ctx lasts and at most finishTimeout.
func (s *supervisor) close(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	var closing sync.WaitGroup
	if s.pool != nil {
		closing.Go(s.pool.Close)
	}
	stopAll(ctx, s.running, finishTimeout)
	closing.Wait()
}

func reload(c *call, _ protocol.Reload) {
	s := c.peer.server
	done := s.beginStartup(extensionsOnly)
	err := c.agent.Reload()
	if err == nil {
		err = s.updateExtensions(s.supervisor.restart)
	}
	done()
	c.respond(nil, err)
}

// A scope says which of the programs that are starting to wait for.
type scope int

const (
	extensionsOnly scope = iota // they may still register slash commands and hooks
	mcpToo                      // MCP servers only add tools, so a prompt need not wait for them
)

// beginStartup holds up those who wait for this scope until done is called. The caller
// must have a time limit of its own.
func (s *Server) beginStartup(which scope) (done func()) {
	startup := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting[startup] = which
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.starting, startup)
		close(startup)
	})
}

// WaitForStart waits until every extension and MCP server has started or failed.
func (s *Server) WaitForStart(ctx context.Context) { s.waitFor(ctx, mcpToo) }

func (s *Server) waitFor(ctx context.Context, which scope) {
	for ctx.Err() == nil {
		startup := s.nextStartup(which)
		if startup == nil {
			return
		}
		waitUntil(ctx, startup)
	}
}

// nextStartup returns nil if nothing in the scope is starting.
func (s *Server) nextStartup(which scope) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nextStartupLocked(which)
}

func (s *Server) nextStartupLocked(which scope) chan struct{} {
	for startup, itsScope := range s.starting {
		if itsScope <= which {
			return startup
		}
	}
	return nil
}

// waitFor makes the client's command wait for what extensions and MCP servers will add.
// An extension does not wait, since it could be waiting for itself. The result is false
// if an abort cut the wait short.
func (c *call) waitFor(which scope) bool {
	s := c.peer.server
	if c.peer.extension != nil || s.nextStartup(which) == nil {
		return true
	}
	c.peer.await(func() { s.waitFor(c.ctx, which) })
	return c.ctx.Err() == nil || s.nextStartup(which) == nil
}
