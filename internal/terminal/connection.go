package terminal

import (
	"encoding/json"
	"slices"

	"tau/internal/protocol"
)

// call sends a command to the agent, and passes its response to then. Like every callback here, that runs in the
// event loop.
func (u *ui) call(command protocol.Record, then func(*protocol.Response)) {
	u.status.pending++
	u.client.Call(command, func(response *protocol.Response) {
		u.status.pending--
		then(response)
	})
}

// await is like call, but shows the spinner until the response arrives.
func (u *ui) await(command protocol.Record, then func(*protocol.Response)) {
	u.status.startClock()
	u.status.awaited++
	u.call(command, func(response *protocol.Response) {
		u.status.awaited--
		then(response)
	})
}

// tell sends a command whose response matters only if it is a failure.
func (u *ui) tell(command protocol.Record) { u.call(command, u.onSuccess(func() {})) }

// onSuccess returns a callback that calls then if the command succeeded, and otherwise shows the error.
func (u *ui) onSuccess(then func()) func(*protocol.Response) {
	return func(response *protocol.Response) { receive(u, response, func(json.RawMessage) { then() }) }
}

// fail shows why a command failed. Later command-line arguments may depend on it, so they are not run.
func (u *ui) fail(reason string) {
	u.transcript.fail(reason)
	u.input.cancelArguments()
}

// ask sends a command, and passes the data of its response to then.
func ask[T any](u *ui, command protocol.Record, then func(T)) {
	u.call(command, func(response *protocol.Response) { receive(u, response, then) })
}

// receive calls then with a response's data, or shows the response's error.
func receive[T any](u *ui, response *protocol.Response, then func(T)) {
	data, err := protocol.Data[T](response)
	if err != nil {
		u.fail(err.Error())
		return
	}
	then(data)
}

// fetch is like ask, for data that the next keys may depend on, such as a picker's items. Keys typed before
// the response are held. Otherwise a filter and its Enter would go to the model as a prompt.
func fetch[T any](u *ui, command protocol.Record, then func(T)) {
	release := u.console.hold.begin()
	u.call(command, func(response *protocol.Response) {
		receive(u, response, then)
		release()
	})
}

// refresh requests the state and the totals that the footer shows.
func (u *ui) refresh() { u.refreshThen(func() {}) }

func (u *ui) refreshThen(then func()) {
	ask(u, protocol.GetState{}, u.setState)
	u.call(protocol.GetSessionStats{}, func(response *protocol.Response) {
		receive(u, response, u.setStats)
		then()
	})
}

func (u *ui) setStats(stats protocol.SessionStats) { u.status.stats = stats }

func (u *ui) setState(state protocol.State) {
	u.status.State = state
	folder := state.Cwd
	if folder == "" || folder == string([]rune(u.opts.Cwd)) { // JSON has replaced any bytes that are not UTF-8
		folder = u.opts.Cwd
	}
	if folder != u.workspace.cwd {
		u.workspace.cwd = folder
		u.workspace.filesChanged()
		u.transcript.note("Working in " + u.workspace.shortPath(folder))
	}
}

// dequeue moves the messages that are queued in the agent back into the editor.
func (u *ui) dequeue() {
	ask(u, protocol.ClearQueue{}, func(queues protocol.Queues) {
		u.input.prepend(slices.Concat(queues.Steering, queues.FollowUp)...)
	})
}
