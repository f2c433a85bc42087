package rpc

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"tau/internal/rawjson"
)

// This file carries Pi's extension UI records between a peer and the client.

// uiRequest has the fields of every method, so that their types are checked.
type uiRequest struct {
	Method  string   `json:"method" rpc:"required" oneof:"select confirm input editor notify setStatus setWidget setTitle set_editor_text"`
	Timeout float64  `json:"timeout"`
	Title   string   `json:"title"`
	Message string   `json:"message"`
	Options []string `json:"options"`

	Placeholder     string   `json:"placeholder"`
	Prefill         string   `json:"prefill"`
	NotifyType      string   `json:"notifyType" oneof:"info warning error"`
	StatusKey       string   `json:"statusKey"`
	StatusText      string   `json:"statusText"`
	WidgetKey       string   `json:"widgetKey"`
	WidgetLines     []string `json:"widgetLines"`
	WidgetPlacement string   `json:"widgetPlacement" oneof:"aboveEditor belowEditor"`
	Text            string   `json:"text"`
}

// A dialog is a question that the client has not answered yet.
type dialog struct {
	asker   *Peer
	askerID json.RawMessage
	timeout *time.Timer
}

const cancelled = `{"cancelled":true}`

// requestUI passes a request on under an id of ours, since two extensions may
// pick the same one.
func requestUI(c *call, request uiRequest) (any, error) {
	if request.Method == "select" && len(request.Options) == 0 {
		return nil, errors.New(`field "options" must have at least one string`)
	}
	s := c.peer.server
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID("ui-")
	if slices.Contains([]string{"select", "confirm", "input", "editor"}, request.Method) {
		if s.client.link.Headless || isClosed(s.client.gone) {
			c.peer.send(relabel([]byte(cancelled), "extension_ui_response", c.id))
			return nil, errResponds
		}
		s.openDialog(id, &dialog{asker: c.peer, askerID: c.id}, request.Timeout)
	}
	s.client.send(relabel(c.line, "extension_ui_request", rawjson.AppendString(nil, id)))
	return nil, errResponds
}

// openDialog needs mu held.
func (s *Server) openDialog(id string, d *dialog, timeoutMs float64) {
	if s.dialogs == nil {
		s.dialogs = map[string]*dialog{}
	}
	s.dialogs[id] = d
	if timeoutMs > 0 {
		const year = 365 * 24 * time.Hour
		d.timeout = time.AfterFunc(time.Duration(min(timeoutMs*1e6, float64(year))), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.withdrawDialog(id)
		})
	}
}

func answerDialog(c *call) (any, error) {
	s := c.peer.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.peer == s.client {
		s.closeDialog(rawjson.String(c.id), c.line)
	}
	return nil, errResponds
}

// closeDialog gives the asker its answer, if it is still waiting. It needs mu held.
func (s *Server) closeDialog(id string, answer []byte) (wasOpen bool) {
	d := s.dialogs[id]
	if d == nil {
		return false
	}
	delete(s.dialogs, id)
	if d.timeout != nil {
		d.timeout.Stop()
	}
	for _, r := range d.asker.requests {
		r.update(nil) // its time to reply starts over
	}
	d.asker.send(relabel(answer, "extension_ui_response", d.askerID))
	return true
}

// withdrawDialog cancels a dialog for both sides. It needs mu held.
func (s *Server) withdrawDialog(id string) {
	const event = "extension_ui_cancel" // not in Pi, so only for clients that know it
	if s.closeDialog(id, []byte(cancelled)) && (s.client.link.Terminal || slices.Contains(s.client.registered.Events, event)) {
		s.client.send(rawjson.Builder(nil).Open().String("type", event).String("id", id).Close())
	}
}

// cancelDialogs withdraws the dialogs that peer asked, or all if it is the client.
func (s *Server) cancelDialogs(peer *Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, d := range s.dialogs {
		if peer == d.asker || peer == s.client {
			s.withdrawDialog(id)
		}
	}
}

func (s *Server) hasDialog(peer *Peer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.dialogs {
		if d.asker == peer {
			return true
		}
	}
	return false
}

// relabel returns a valid record with another type and id.
func relabel(record []byte, kind string, id json.RawMessage) []byte {
	out := rawjson.Builder(nil).Open().String("type", kind).OptRaw("id", id)
	_ = rawjson.Object(record, func(key, value []byte) {
		if name := string(key); name != "type" && name != "id" {
			out = rawjson.AppendString(append(out, ','), name)
			out = rawjson.AppendRaw(append(out, ':'), value)
		}
	})
	return out.Close()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
