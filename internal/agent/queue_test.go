package agent

import (
	"slices"
	"testing"

	"tau/internal/sessions"
	"tau/loop"
)

// filled returns an agent with the follow-ups f1 and f2, and the steering s1 and s2.
func filled(t *testing.T) *Agent {
	h := start(t, nil)
	h.submit(Input{Queue: sessions.FollowUp, Message: loop.UserMessage("f1")})
	h.submit(Input{Queue: sessions.Steer, Message: loop.UserMessage("s1")})
	h.submit(Input{Queue: sessions.Steer, Message: loop.UserMessage("s2")})
	h.submit(Input{Queue: sessions.FollowUp, Message: loop.UserMessage("f2")})
	return h.Agent
}

// wantTurn claims a turn's messages and delivers them.
func wantTurn(t *testing.T, a *Agent, modelIsDone bool, want ...string) {
	t.Helper()
	var got []string
	for _, message := range a.claimLocked(!modelIsDone) {
		got = append(got, message.Text())
	}
	a.queue = a.unclaimedLocked()
	if !slices.Equal(got, want) {
		t.Errorf("the turn opens with %q, want %q", got, want)
	}
}

func TestSteeringComesFirstAndFollowUpsWaitForTheModel(t *testing.T) {
	a := filled(t)
	wantTurn(t, a, true, "s1")
	wantTurn(t, a, false, "s2")
	wantTurn(t, a, false)
	wantTurn(t, a, true, "f1")
	wantTurn(t, a, true, "f2")
	wantTurn(t, a, true)
}

func TestEachQueueHasItsOwnMode(t *testing.T) {
	a := filled(t)
	a.steeringMode = allAtOnce
	wantTurn(t, a, true, "s1", "s2")
	wantTurn(t, a, true, "f1")

	a = filled(t)
	a.followUpMode = allAtOnce
	wantTurn(t, a, true, "s1")
	wantTurn(t, a, true, "s2")
	wantTurn(t, a, true, "f1", "f2")
}

func TestAClaimedMessageStaysUntilItIsRemoved(t *testing.T) {
	a := filled(t)
	a.claimLocked(true)
	waiting := queueUpdate(a.unclaimedLocked())
	if len(a.queue) != 4 || !slices.Equal(waiting.Steering, []string{"s2"}) || len(waiting.FollowUp) != 2 {
		t.Errorf("%d are queued, and these wait: %+v", len(a.queue), waiting)
	}
}
