// Package extension finds and runs the programs that add to a session:
// extensions, each of which becomes one more peer of the RPC server, and MCP
// servers, which give it tools.
package extension

import (
	"context"
	"sync"
	"time"

	"tau/internal/mcp"
	"tau/internal/rpc"
	"tau/internal/secret"
	"tau/internal/settings"
)

// Config says what to run, and where.
type Config struct {
	Cwd        string
	AgentDir   string
	ProjectDir string // "" unless the project is trusted
	Listed     settings.Paths

	Paths      []string // of --extension, absolute
	MCPConfigs []string
	OnlyFlags  bool // nothing from folders or settings
	NoMCP      bool

	Env     []string // the whole environment of an extension
	Getenv  func(string) string
	Secrets *secret.Set
	Warn    func(string)
}

// A Set is the running extensions and MCP servers of one RPC server.
type Set struct {
	server *rpc.Server

	mu       sync.Mutex
	children []*child
	pool     *mcp.Pool
	closed   bool
}

// NewSet returns an empty set.
func NewSet(server *rpc.Server) *Set { return &Set{server: server} }

// Load replaces the set's programs with those of c, without waiting for them to
// start. After an error nothing has changed.
func (s *Set) Load(c Config) error {
	sources, err := discover(c)
	if err != nil {
		return err
	}
	files, err := mcpFiles(c)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	attached := s.server.ExpectExtensions()
	defer attached()
	s.stop(context.Background(), 0)
	for _, child := range s.children {
		child.Detach()
	}
	s.children = nil
	for _, source := range sources {
		s.children = append(s.children, startChild(s.server, source, c))
	}
	s.startMCP(c, files)
	return nil
}

func (s *Set) startMCP(c Config, files []string) {
	s.server.ClearTools()
	config, err := mcp.LoadConfig(files...)
	if err != nil {
		s.server.ReportError("mcp.json", "start", err)
	}
	s.pool = mcp.Start(config, mcp.Options{
		Cwd: c.Cwd, Version: s.server.Version, Getenv: c.Getenv, Secrets: c.Secrets,
		OnTools: s.server.SetTools,
		OnError: func(server string, err error) { s.server.ReportError("mcp:"+server, "mcp", err) },
	})
	started := s.server.ExpectTools()
	ready := s.pool.Ready()
	go func() {
		<-ready
		started()
	}()
}

// Close ends every program. For as long as ctx lasts, and at most toFinish, an
// extension may first act on the events that it has been sent.
func (s *Set) Close(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.stop(ctx, toFinish)
}

func (s *Set) stop(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stopping sync.WaitGroup
	for _, child := range s.children {
		stopping.Go(func() { child.stop(ctx) })
	}
	if s.pool != nil {
		s.pool.Close()
	}
	stopping.Wait()
}
