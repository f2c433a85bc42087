package terminal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// ErrCancelled reports that the user left a question unanswered.
var ErrCancelled = errors.New("cancelled")

// AskTrust asks whether the project in folder may configure tau and run programs. It is called before the agent
// starts, so it runs a frontend that has only this question, and no agent.
func AskTrust(in, out *os.File, folder string) (trusted bool, err error) {
	const (
		yes = "Yes, trust it"
		no  = "No, ignore its settings"
	)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	noRecords, writer := io.Pipe()
	defer writer.Close()
	a := newApp(ctx, Options{Records: noRecords, In: in, Out: out, Getenv: os.Getenv, Cwd: folder})
	unanswered := ErrCancelled
	d := newYesOrNo("Trust "+folder+"?", choices(yes, no), no, nil)
	d.body = "It has its own settings, skills or extensions, which can run programs as you. Your answer is saved."
	d.cancel = a.quit
	d.answer = func(answer string) {
		if d.reason != "" { // a prompt that was typed too early must not be saved as a No
			d.setField("")
			a.dialogs.show(d)
			return
		}
		trusted = answer == yes
		unanswered = nil
		a.quit()
	}
	err = a.run(func() { a.dialogs.show(d) })
	return trusted, cmp.Or(err, unanswered)
}
