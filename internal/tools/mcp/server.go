package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"tau/internal/text/ansi"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

const (
	// relistPause limits how often a server can make us list its tools again.
	relistPause = 250 * time.Millisecond

	// A child that dies is started again, after pauses that double from
	// shortestPause. Running for longestPause resets the count.
	maxRestarts = 8
	// maxPauseWithTools is the longest pause during which the model is still offered the server's tools.
	maxPauseWithTools = time.Second
)

// A server manages the life of one entry of mcp.json. Only its own goroutine changes it.
type server struct {
	pool    *Pool
	name    string
	entry   Entry
	started func() // tells the pool that the first list of tools, or the first failure, has been reported

	// clients hands the client to each call that asks, while the server is up.
	// It is closed when the server is down for good, and lastErr then says why.
	clients chan *client
	lastErr error

	listed []toolInfo
	warned bool
}

// connection returns the client for a call. It waits for a restart that is under way.
func (s *server) connection(ctx context.Context) (*client, error) {
	select {
	case c, isUp := <-s.clients:
		if !isUp {
			return nil, cmp.Or(s.lastErr, errClosed)
		}
		return c, nil
	case <-time.After(s.entry.timeout()):
		return nil, fmt.Errorf("it was not ready for the call in %v", s.entry.timeout())
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// run starts the server, and restarts it when it dies, until ctx is done or the restarts are used up.
func (s *server) run(ctx context.Context) {
	defer close(s.clients)
	defer s.started()
	for restarts := 0; ctx.Err() == nil; restarts++ {
		began := time.Now()
		c, err := s.connectWhenReachable(ctx)
		wasUp := err == nil
		if wasUp {
			err = s.serve(ctx, c)
			if time.Since(began) > longestPause {
				restarts = 0
			}
		}
		s.lastErr = err
		again := (wasUp || restarts > 0) && restarts < maxRestarts && s.mayRestart(err)
		pause := shortestPause << restarts
		if !again || !wasUp || pause > maxPauseWithTools {
			s.withdrawTools()
		}
		switch {
		case !again && restarts == 0:
			s.report(err)
			return
		case !again:
			s.report(fmt.Errorf("%w; after %d restarts it stays down until a reload", err, restarts))
			return
		case wasUp:
			s.report(fmt.Errorf("%w; it is started again", err))
		}
		sleep(ctx, pause)
	}
}

func (s *server) mayRestart(why error) bool {
	allowed := s.pool.options.MayRestart
	return s.entry.Command != "" && !errors.Is(why, errFlood) && (allowed == nil || allowed())
}

// connectWhenReachable connects, and keeps trying for as long as an HTTP server is down or busy. The first
// prompt waits for a few tries of a server that answers at all. Then the failure is reported, once.
func (s *server) connectWhenReachable(ctx context.Context) (*client, error) {
	resolved, err := s.pool.options.resolve(ctx, s.entry)
	if err != nil {
		return nil, err
	}
	triesLeft := 4 // until the report
	for range attempts(ctx) {
		c, err := s.connect(ctx, resolved)
		if resolved.Command != "" || !isTemporary(err) {
			return c, err
		}
		if _, answered := errors.AsType[*statusError](err); !answered {
			triesLeft = min(triesLeft, 1)
		}
		triesLeft--
		if triesLeft == 0 {
			s.report(fmt.Errorf("%w; it is asked again, and its tools are added when it answers", err))
			s.started()
		}
	}
	return nil, errClosed
}

// connect makes a client, shakes hands and lists the tools.
func (s *server) connect(ctx context.Context, resolved *Entry) (*client, error) {
	c, err := dial(ctx, resolved, &s.pool.options)
	if err != nil {
		return nil, err
	}
	err = c.handshake(ctx)
	if err == nil {
		err = s.list(ctx, c)
	}
	if err == nil {
		return c, nil
	}
	c.close()
	if len(c.warnings) > 0 {
		err = fmt.Errorf("%w; before that, %w", err, <-c.warnings)
	}
	return nil, err
}

// serve hands the client to calls, and lists the tools again whenever the server says that they
// changed. It returns the error that ended the connection.
func (s *server) serve(ctx context.Context, c *client) error {
	var offering sync.WaitGroup
	offering.Go(func() { s.offer(c) })
	defer offering.Wait()
	defer c.close()
	if len(c.warnings) > 0 {
		s.warnOnce(<-c.warnings) // before the first prompt, so that --strict counts it
	}
	s.started()
	changed := c.changed // nil during the pause after each listing
	var pauseOver <-chan time.Time
	for c.ctx.Err() == nil {
		select {
		case <-c.ctx.Done():
		case err := <-c.warnings:
			if c.ctx.Err() == nil { // otherwise the end of the connection says more
				s.warnOnce(err)
			}
		case <-pauseOver:
			changed = c.changed
		case <-changed:
			if err := s.list(ctx, c); err != nil {
				c.warn(err) // the old list stays in use
			}
			changed = nil
			pauseOver = time.After(relistPause)
		}
	}
	return context.Cause(c.ctx)
}

// offer hands c to calls until its connection ends. It has its own goroutine, so that a call need not
// wait for a slow list of tools.
func (s *server) offer(c *client) {
	for c.ctx.Err() == nil {
		select {
		case s.clients <- c:
		case <-c.ctx.Done():
		}
	}
}

func (s *server) list(ctx context.Context, c *client) error {
	listed, err := c.listTools(ctx)
	if err != nil || reflect.DeepEqual(listed, s.listed) {
		return err
	}
	s.listed = listed
	tools, leftOut := s.tools(c.entry.Command == "" && c.isStateless())
	if leftOut != nil {
		c.warn(leftOut)
	}
	instructions := format.Clip(strings.TrimSpace(rawjson.String(c.session.Load().Instructions)), maxInstructions)
	s.pool.callBack(func() { s.pool.options.OnTools(s.name, tools, instructions) })
	return nil
}

func (s *server) withdrawTools() {
	if len(s.listed) > 0 {
		s.listed = nil
		s.pool.callBack(func() { s.pool.options.OnTools(s.name, nil, "") })
	}
}

func (s *server) warnOnce(err error) {
	if !s.warned {
		s.warned = true
		s.report(err)
	}
}

func (s *server) report(err error) {
	s.pool.callBack(func() { s.pool.options.OnError(s.name, s.describe(err)) })
}

// describe turns an error, which may quote the server, into one that is short and safe to show.
func (s *server) describe(err error) error {
	text := ansi.Strip(fmt.Sprintf("MCP server %s: %v", s.name, err))
	return errors.New(format.Clip(s.pool.options.Secrets.MaskText(text), 4<<10))
}
