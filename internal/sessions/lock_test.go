package sessions

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"tau/jsonl/session"
	"tau/test/assert"
)

func TestAJobThatHasClosedItsSessionIsGivenTimeToExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := session.New(filepath.Join(dir, "s.jsonl"), session.NewHeader(dir))

		mark := MarkStart(dir, s.Header().ID)
		assert.Equal(t, "died, while it is starting", DiedStarting(s), false)
		time.AfterFunc(50*time.Millisecond, func() { ClearStart(s) })
		assert.Equal(t, "died, though it ended well", DiedStarting(s), false)
		assert.NoError(t, mark.Close())

		mark = MarkStart(dir, s.Header().ID)
		time.AfterFunc(50*time.Millisecond, func() { mark.Close() })
		assert.Equal(t, "died", DiedStarting(s), true)
	})
}
