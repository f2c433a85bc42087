package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"tau/internal/protocol"
	"tau/internal/text/markdown"
	"tau/loop"
)

var errEnded = errors.New("the session has ended")

// A session is one agent as the editor sees it. One goroutine reads the agent's records and
// turns them into updates, and each request runs in a goroutine of its own.
type session struct {
	conn       *conn
	id, cwd    string
	lastPrompt chan struct{} // closed when the latest prompt is over; for the request whose turn it is

	closing       context.Context // ends when the editor closes the session
	cancelPrompts context.CancelFunc

	settled    chan struct{} // gets a signal when a run ends
	ended      chan struct{} // closed when the agent's records have ended
	waitForEnd func() error

	optionsMu sync.Mutex
	options   []configOption // as the editor was last told
	shown     choices        // their values

	mu        sync.Mutex // is held by [session.do], and guards the rest
	client    *protocol.Client
	announced bool                // the editor has the session's id
	early     []protocol.Incoming // events from before that, which an extension has caused
	turn      *turn               // nil unless a prompt is running
	warnings  []byte              // lines that wait until the editor can show them
	messageID string              // of the message that is being sent
	title     string
	calls     map[string]toolCall           // that are running, by the model's id
	idUses    map[string]int                // how often the model has used each id
	questions map[string]context.CancelFunc // that the editor has not answered, by the dialog's id
}

// A turn is what is known about the prompt that is running.
type turn struct {
	sawPrompt bool // the user's own message has come back as an event
	lastStop  loop.StopReason
	settled   *protocol.AgentSettled
}

// startSession starts an agent, and follows its records. The session has no id until [session.describe].
func (c *conn) startSession(wanted Wanted) (*session, error) {
	c.mu.Lock() // Serve holds this while it waits for the agents to stop
	c.agents.Add(1)
	c.mu.Unlock()
	agent, err := c.Start(c.ctx, wanted)
	if err != nil {
		c.agents.Done()
		return nil, err
	}
	s := &session{
		conn:       c,
		cwd:        wanted.Cwd,
		lastPrompt: closedChannel(),
		settled:    make(chan struct{}, 1),
		ended:      make(chan struct{}),
		waitForEnd: sync.OnceValue(func() error { return <-agent.Result }),
		client:     agent.Client,
		calls:      map[string]toolCall{},
		idUses:     map[string]int{},
		questions:  map[string]context.CancelFunc{},
	}
	s.closing, s.cancelPrompts = context.WithCancel(context.Background())
	s.client.Send(protocol.Register{Events: []string{protocol.Warning{}.Type()}})
	go s.follow()
	go func() {
		s.waitForEnd()
		c.agents.Done()
	}()
	return s, nil
}

func (s *session) follow() {
	defer close(s.ended)
	for batch := range s.client.Records() {
		s.do(func() {
			for _, line := range batch {
				s.receive(line)
			}
		})
	}
}

// do runs work under the session's lock, and flushes the updates that it has sent. It blocks while the
// editor does not read. The editor's messages are still read meanwhile, so neither side waits for ever.
func (s *session) do(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
	s.conn.flush()
}

func (s *session) abort() { s.do(func() { s.client.Send(protocol.Abort{}) }) }

// request sends the agent a command and returns its response, or the error in that. If ctx
// ends first, it aborts the agent's work, and still waits for the response.
func (s *session) request(ctx context.Context, command protocol.Record) (*protocol.Response, error) {
	responses := make(chan *protocol.Response, 1)
	s.do(func() {
		s.client.Call(command, func(response *protocol.Response) { responses <- response })
	})
	response, err := await(ctx, s, responses)
	if err == nil && !response.Success {
		err = errors.New(response.Error)
	}
	return response, err
}

// call is [session.request] for a command whose data is wanted.
func call[T any](ctx context.Context, s *session, command protocol.Record) (data T, err error) {
	response, err := s.request(ctx, command)
	if err != nil {
		return data, err
	}
	return protocol.Data[T](response)
}

// query is [call] for a command that is not worth cancelling.
func query[T any](s *session, command protocol.Record) (T, error) {
	return call[T](context.Background(), s, command)
}

// await receives a value. If ctx ends first, it aborts the agent's work and goes on waiting.
func await[T any](ctx context.Context, s *session, from <-chan T) (value T, err error) {
	cancelled := ctx.Done()
	for {
		select {
		case value = <-from:
			return value, nil
		case <-cancelled:
			cancelled = nil
			s.abort()
		case <-s.ended:
			return value, cmp.Or(s.waitForEnd(), errEnded)
		}
	}
}

// announce sends what had to wait until the editor knew the session's id.
func (s *session) announce() {
	s.do(func() {
		s.announced = true
		s.showTitle(s.title)
		s.refreshUsage()
		s.client.Call(protocol.GetCommands{}, s.showCommands)
		for _, event := range s.early {
			s.receive(event)
		}
		s.early = nil
	})
}

// receive handles one of the agent's records. Large ones whose content is not needed are not decoded.
func (s *session) receive(line protocol.Incoming) {
	switch {
	case !s.announced && !line.Is(protocol.Response{}):
		s.early = append(s.early, line)
		return
	case line.Is(protocol.MessageStart{}):
		s.messageID = rand.Text()
		return
	case line.Is(protocol.TurnEnd{}):
		s.refreshUsage()
		return
	case line.Is(protocol.AgentEnd{}): // it only repeats the messages
		return
	}
	record, err := line.Decode()
	if err != nil {
		s.warn(err.Error())
		return
	}
	switch e := record.(type) {
	case *protocol.Response:
		s.client.Deliver(e)
	case *protocol.MessageUpdate:
		s.showDelta(e.Delta)
	case *protocol.MessageEnd:
		s.messageEnded(e.Message)
	case *protocol.ToolExecutionStart:
		s.startCall(e.ToolCall)
	case *protocol.ToolExecutionUpdate:
		s.showOutput(e.ToolCallID, e.PartialResult)
	case *protocol.ToolExecutionEnd:
		s.endCall(e.ToolCallID, e.Result, e.IsError)
	case *protocol.AgentSettled:
		s.runEnded(e)
	case *protocol.UIRequest:
		s.showDialog(e)
	case *protocol.UICancel:
		s.withdrawQuestion(string(e.ID))
	case *protocol.SessionInfoChanged:
		s.showTitle(e.Name)
	case *protocol.Warning:
		s.warn(e.Message)
	case *protocol.ExtensionError:
		s.warn(e.ExtensionPath + ": " + e.Error)
	case *protocol.AutoRetryStart:
		s.warn(fmt.Sprintf("Trying again (%d of %d) after: %s", e.Attempt, e.MaxAttempts, e.ErrorMessage))
	case *protocol.CompactionStart:
		if e.Reason != "manual" {
			s.warn("The context is nearly full, so the earlier messages are being summarized.")
		}
	case *protocol.CompactionEnd:
		if e.Reason != "manual" && e.ErrorMessage != "" {
			s.warn(e.ErrorMessage)
		}
	}
}

func (s *session) showDelta(delta protocol.Delta) {
	switch delta.Type {
	case loop.TextDelta:
		s.showChunk(agentChunk, textBlock(delta.Text))
	case loop.ThinkingDelta:
		s.showChunk(thoughtChunk, textBlock(delta.Text))
	}
}

// messageEnded shows the messages that neither came from the editor nor were streamed to it.
func (s *session) messageEnded(m *loop.Message) {
	switch {
	case m.Role == loop.RoleAssistant && s.turn != nil:
		s.turn.lastStop = m.StopReason
	case m.Role == loop.RoleUser && s.turn != nil && !s.turn.sawPrompt:
		s.turn.sawPrompt = true
		s.titleFrom(m)
	case m.Role == loop.RoleUser, m.Role == loop.RoleCustom:
		s.showMessage(m)
	}
}

func (s *session) runEnded(settled *protocol.AgentSettled) {
	if s.turn != nil {
		s.turn.settled = settled
	} else if settled.ErrorMessage != "" { // an extension started the run
		s.warn(settled.ErrorMessage)
	}
	select {
	case s.settled <- struct{}{}:
	default:
	}
}

func (s *session) titleFrom(prompt *loop.Message) {
	if s.title == "" {
		s.showTitle(titleOf(prompt.Text()))
	}
}

func (s *session) showTitle(title string) {
	s.title = title
	if title != "" && s.announced {
		s.update(update{Kind: "session_info_update", Title: title})
	}
}

func (s *session) refreshUsage() {
	s.client.Call(protocol.GetSessionStats{}, func(response *protocol.Response) {
		stats, _ := protocol.Data[protocol.SessionStats](response)
		if stats.ContextUsage == nil {
			return
		}
		used := cmp.Or(stats.ContextUsage.Tokens, new(0)) // unknown after a compaction, until the next reply
		u := update{Kind: "usage_update", Used: used, Size: stats.ContextUsage.ContextWindow}
		if stats.UnpricedReplies == 0 { // the protocol cannot say that a cost is unknown
			u.Cost = &cost{stats.Cost, "USD"}
		}
		s.update(u)
	})
}

// warn tells the user something that is not part of the conversation.
func (s *session) warn(text string) {
	const maxWaiting = 1 << 20
	if len(s.warnings) > maxWaiting {
		return
	}
	s.warnings = fmt.Appendf(s.warnings, "tau: %s\n", text)
	if s.turn == nil && len(s.warnings) > maxWaiting {
		s.warnings = append(s.warnings, "tau: any later warnings were left out\n"...)
	}
	s.sendWarnings()
}

// sendWarnings sends them as part of a reply. Many editors drop a reply's text unless a prompt is running.
func (s *session) sendWarnings() {
	if s.turn != nil && s.warnings != nil {
		s.say("", markdown.Fenced("", string(s.warnings)), "")
		s.warnings = nil
	}
}

// showChunk adds to the message that is being sent.
func (s *session) showChunk(kind string, content *block) {
	s.update(update{Kind: kind, Content: content, MessageID: s.messageID})
}

// update takes an [update] or a [toolCall]. The editor gets it at the next flush.
func (s *session) update(u any) {
	s.conn.write(outgoing{Method: "session/update", Params: struct {
		SessionID string `json:"sessionId"`
		Update    any    `json:"update"`
	}{s.id, u}})
}
