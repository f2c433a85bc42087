package rpc

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/sys/cli"
	"tau/internal/tools/mcp"
)

// finishTimeout is how long an extension may go on working after the session has ended.
const finishTimeout = 5 * time.Second

// A supervisor has a server's extensions and MCP servers. Its mutex is held while they are replaced.
type supervisor struct {
	mu       sync.Mutex
	running  []*extension
	pool     *mcp.Pool
	mcpFiles []string // that the pool was started from
	closed   bool
}

// An updateKind says what becomes of the programs that are running and are still wanted.
type updateKind int

const (
	restartAll  updateKind = iota // as at a reload
	keepRunning                   // as at a switch to another project
)

// StartExtensions starts the extensions and MCP servers of c in the background.
func (s *Server) StartExtensions(c ExtensionConfig) error { return s.runPrograms(c, restartAll) }

func (s *Server) reload() error {
	done := s.beginStartup(extensionsOnly)
	defer done()
	if err := s.agent.Reload(); err != nil {
		return err
	}
	return s.updateExtensions(restartAll)
}

// updateExtensions runs what the agent's current project asks for.
func (s *Server) updateExtensions(kind updateKind) error {
	c, err := s.FindExtensions()
	if err != nil {
		return err
	}
	if c.mayBeTamperedWith() {
		s.Warnings.Warn("extensions and MCP servers go on as they are, since the sandboxed model can write their files")
		return nil
	}
	return s.runPrograms(c, kind)
}

// runPrograms replaces the programs that are running with those of c, without waiting for them to start.
// After an error nothing has changed.
func (s *Server) runPrograms(c ExtensionConfig, kind updateKind) error {
	s.supervisor.mu.Lock()
	defer s.supervisor.mu.Unlock()
	if s.supervisor.closed {
		return nil
	}
	found := &search{ExtensionConfig: c, warn: s.Warnings.Warn, loaded: map[string]*extension{}}
	for _, e := range s.supervisor.running {
		found.loaded[e.Path] = e
		if kind == keepRunning && e.Source == fromFlag {
			found.inLoadOrder = append(found.inLoadOrder, e.SourceInfo)
		}
	}
	if kind == restartAll {
		if err := found.addFlags(); err != nil {
			return err
		}
	}
	found.addFolders()
	done := s.beginStartup(extensionsOnly) // so that no run finds only some of the programs
	defer done()
	s.replaceExtensions(found, kind)
	if kind == restartAll || !slices.Equal(c.mcpFiles(), s.supervisor.mcpFiles) {
		s.restartMCP(c)
	}
	return nil
}

// replaceExtensions needs the supervisor's mutex.
func (s *Server) replaceExtensions(found *search, kind updateKind) {
	var leaving []*extension
	for _, e := range s.supervisor.running {
		isWanted := slices.ContainsFunc(found.inLoadOrder, func(source protocol.SourceInfo) bool { return source.Path == e.Path })
		if kind == restartAll || !isWanted {
			e.replaced.Store(true)
			leaving = append(leaving, e)
		}
		if kind == restartAll && !isWanted && e.guardingHooks() != nil {
			s.Warnings.Warn("the guard " + e.Path + " is no longer among the extensions, so tools run without it")
		}
	}
	stopAll(context.Background(), leaving, 0)

	s.supervisor.running = nil
	var peers []*peer
	var fresh []*extension
	for _, source := range found.inLoadOrder {
		e := found.loaded[source.Path]
		if e == nil || kind == restartAll {
			e = s.newExtension(source, e)
			fresh = append(fresh, e)
		}
		s.supervisor.running = append(s.supervisor.running, e)
		peers = append(peers, e.peer)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = append(peers, s.client) // last, so that its hooks see what the extensions made of a call
	for _, e := range fresh {
		go e.run(found.ExtensionConfig)
	}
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

// restartMCP needs the supervisor's mutex.
func (s *Server) restartMCP(c ExtensionConfig) {
	if s.supervisor.pool != nil {
		s.supervisor.pool.Close()
	}
	s.mu.Lock()
	s.toolsets = map[string]agent.Toolset{}
	s.mu.Unlock()
	s.supervisor.mcpFiles = c.mcpFiles()
	config, err := mcp.LoadConfig(s.supervisor.mcpFiles...)
	if err != nil {
		s.reportError("mcp.json", "start", err)
	}
	if !c.NoMCP {
		for _, server := range c.MCPServers {
			config.Add(server)
		}
	}
	s.supervisor.pool = mcp.Start(config, mcp.Options{
		Cwd:        c.Cwd,
		Version:    cli.Version,
		Env:        c.Env,
		MayRestart: func() bool { return !c.Sandboxed() }, // a sandboxed model may have written its files
		Secrets:    s.Secrets,
		OnTools:    s.setMCPTools,
		OnError:    func(server string, err error) { s.reportError("mcp:"+server, "mcp", err) },
	})
	started := s.beginStartup(mcpToo)
	pool := s.supervisor.pool
	go func() {
		pool.Wait()
		started()
	}()
}

// closeExtensions ends every program. An extension may first act on the events that it has
// been sent, for as long as ctx lasts and at most finishTimeout.
func (s *Server) closeExtensions(ctx context.Context) {
	s.supervisor.mu.Lock()
	defer s.supervisor.mu.Unlock()
	s.supervisor.closed = true
	var closing sync.WaitGroup
	if s.supervisor.pool != nil {
		closing.Go(s.supervisor.pool.Close)
	}
	stopAll(ctx, s.supervisor.running, finishTimeout)
	closing.Wait()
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
	for startup := s.nextStartup(which); startup != nil && ctx.Err() == nil; startup = s.nextStartup(which) {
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

// waitFor makes the client's command wait for what extensions and MCP servers will add. An extension
// does not wait, since it could be waiting for itself. It fails if an abort or --timeout cuts the wait short.
func (c *call) waitFor(which scope) error {
	if c.peer.extension != nil || c.server.nextStartup(which) == nil {
		return nil
	}
	c.peer.await(func() { c.server.waitFor(c.ctx, which) })
	if c.ctx.Err() != nil && c.server.nextStartup(which) != nil {
		return fmt.Errorf("%s while extensions were starting", c.howStopped())
	}
	return nil
}
