// Package custom names what tau adds to Pi's session format. Each name is the
// customType of an entry or a message. Stored sessions hold them, so none may change.
package custom

const (
	// Changes holds a changes.Record.
	Changes = "tau.changes"
	// Sandbox holds a toolsite.Record.
	Sandbox = "tau.sandbox"
	// Setup holds what a later process must know of the flags. Most sessions have none.
	Setup = "tau.setup"
	// Outcome holds a status.Outcome, where the messages cannot tell how a run ended.
	// It counts until the next run's first message.
	Outcome = "tau.outcome"
	// Unsent holds a message that was still queued when the session was left.
	Unsent = "tau.unsent"
	// Navigate holds nothing. It keeps a move in the tree, since the last entry is the leaf.
	Navigate = "tau.navigate"
	// Remark is a message in which tau itself speaks to the model, and wants a reply.
	Remark = "tau.remark"
)
