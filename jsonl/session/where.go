package session

import (
	"iter"
	"sync"

	"tau/internal/parallel"
)

const (
	batchBytes   = 256 << 10
	batchesAhead = 16
)

// EntriesWhere yields, in file order, the entries whose JSON passes keep. It
// decodes no others. keep is called from several goroutines at once, and must
// not hold on to its argument.
func (s *Session) EntriesWhere(keep func(entry []byte) bool) iter.Seq[*Entry] {
	return s.decodeEach(func(yield func(int32) bool) {
		if s.file == nil || s.format != formatCurrent { // the stored line is not the entry
			for n := range s.following("") {
				if line := s.line(n); line != nil && keep(line) && !yield(n) {
					return
				}
			}
			return
		}
		var buffers sync.Pool
		sift := func(b batch) []int32 { return s.sift(b, keep, &buffers) }
		for kept := range parallel.InOrder(s.batches, batchesAhead, sift) {
			for _, n := range kept {
				if !yield(n) {
					return
				}
			}
		}
	})
}

// A batch is neighbouring nodes, copied so that another goroutine can read them.
type batch struct {
	first int32
	nodes []node
}

func (s *Session) batches(yield func(batch) bool) {
	var b batch
	for n := range s.index.count {
		at := *s.index.at(n)
		if len(b.nodes) > 0 && at.offset-b.nodes[0].offset >= batchBytes {
			if !yield(b) {
				return
			}
			b = batch{first: n, nodes: make([]node, 0, len(b.nodes))}
		}
		b.nodes = append(b.nodes, at)
	}
	if len(b.nodes) > 0 {
		yield(b)
	}
}

// sift returns the nodes whose lines pass keep. If they cannot be read it returns
// them all, so that decoding them reports the failure.
func (s *Session) sift(b batch, keep func([]byte) bool, buffers *sync.Pool) (kept []int32) {
	start := b.nodes[0].offset
	last := b.nodes[len(b.nodes)-1]
	size := int(last.offset-start) + int(last.size)
	buffer, _ := buffers.Get().(*[]byte)
	if buffer == nil || len(*buffer) < size {
		buffer = new(make([]byte, max(size, 2*batchBytes)))
	}
	defer buffers.Put(buffer)
	read, _ := s.file.ReadAt((*buffer)[:size], start)
	for i, at := range b.nodes {
		if read < size || keep((*buffer)[at.offset-start:][:at.size]) {
			kept = append(kept, b.first+int32(i))
		}
	}
	return kept
}
