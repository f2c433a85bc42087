package jobs

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/test/assert"
	"tau/test/tautest"
)

func TestAJobWithNoEarlierRunLeavesNoMark(t *testing.T) {
	s := tautest.NewSandbox(t, echo(t))
	s.Run("tau", "-p", "--session-id", "other", "Go")
	mark := filepath.Join(filepath.Dir(s.Sessions()[0]), "port.starting")
	start := []string{"-p", "--session-id", "port"}
	for _, args := range [][]string{{"--once"}, {"@missing"}, {"--model", "no/such", "Go"}} {
		s.Run("tau", append(start, args...)...)
		assert.Equal(t, fmt.Sprint("a mark after ", args), fsutil.Exists(mark), false)
	}

	job := s.Command("tau", start...)
	_, err := job.StdinPipe()
	assert.NoError(t, err)
	assert.NoError(t, job.Start())
	for !sessions.IsHeld(mark) {
		time.Sleep(10 * time.Millisecond)
	}
	assert.NoError(t, job.Process.Signal(syscall.SIGTERM))
	_ = job.Wait()
	assert.Equal(t, "the signal", job.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGTERM)
	assert.Equal(t, "a mark after SIGTERM", fsutil.Exists(mark), false)
}
