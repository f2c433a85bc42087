package terminal

import (
	"io"
	"time"

	"tau/internal/terminal/editor"
)

// burstSize is more bytes than a person can type between two reads. Such input is redrawn at the frame rate.
const burstSize = 256

// A keyboard reads the terminal only when asked to. A read cannot be cancelled,
// so none may be in progress when a key hands the terminal to another program.
type keyboard struct {
	input   chan []byte      // closed when the terminal hangs up
	timeout <-chan time.Time // fires when unfinished input should be flushed

	in      io.Reader
	buffer  [16 << 10]byte
	reading bool
	decoder editor.Decoder
}

// listen starts a read, unless the last one has not yet been decoded.
func (k *keyboard) listen() {
	if k.reading {
		return
	}
	k.reading = true
	go func() {
		n, _ := k.in.Read(k.buffer[:])
		if n > 0 {
			k.input <- k.buffer[:n]
		} else {
			close(k.input)
		}
	}()
}

// decode returns the keys in what listen has read.
func (k *keyboard) decode(input []byte) []editor.Key {
	keys := k.decoder.Feed(input)
	k.reading = false
	k.timeout = nil
	if wait := k.decoder.Wait(); wait > 0 {
		k.timeout = time.After(wait)
	}
	return keys
}

// flush returns the meaning of an unfinished sequence, such as a lone Esc, once the timeout has fired.
func (k *keyboard) flush() []editor.Key {
	if len(k.input) > 0 { // the rest of the sequence arrived in time, but has not been decoded yet
		return nil
	}
	return k.decoder.Flush()
}

// A keyHold buffers keys that are meant for something that is not ready yet, such as a list that is still loading.
type keyHold struct {
	replay func([]editor.Key) // handles the keys once they are released
	count  int                // the calls of begin that have not been released
	keys   []editor.Key
}

// begin buffers keys until release is called.
func (h *keyHold) begin() (release func()) {
	h.count++
	return func() {
		h.count--
		keys := h.keys
		h.keys = nil
		h.replay(keys)
	}
}

func (h *keyHold) active() bool { return h.count > 0 }
