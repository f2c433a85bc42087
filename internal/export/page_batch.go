package export

import (
	"bufio"
	"bytes"
	"iter"
	"sync"

	"tau/internal/sys/parallel"
)

const (
	batchBytes        = 128 << 10
	hugeBatch         = 8 * batchBytes // written straight out, so that its HTML is never in memory
	maxPendingBatches = 8
)

// A batch is a run of items. Once they have been rendered, it has their HTML in their place.
type batch struct {
	items []*item
	size  int
	html  *bytes.Buffer
}

// entriesOf writes the entries of a segment. It renders batches of them in parallel,
// because highlighting code costs more than loading it and does not use the session.
func (p *page) entriesOf(s *segment) {
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	render := func(b batch) batch {
		b.html = buffers.Get().(*bytes.Buffer)
		if b.size < hugeBatch {
			worker := page{layout: p.layout, out: bufio.NewWriter(b.html)}
			worker.writeEntries(b.items)
			worker.out.Flush()
			b.items = nil
		}
		return b
	}
	for b := range parallel.InOrder(batches(p.items(s)), maxPendingBatches, render) {
		p.out.Write(b.html.Bytes())
		b.html.Reset()
		buffers.Put(b.html)
		p.writeEntries(b.items)
	}
}

func (p *page) writeEntries(items []*item) {
	for _, it := range items {
		p.entry(it)
	}
}

func batches(items iter.Seq[*item]) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		var b batch
		for it := range items {
			if b.size >= batchBytes {
				if !yield(b) {
					return
				}
				b = batch{}
			}
			b.items = append(b.items, it)
			b.size += it.size()
		}
		yield(b)
	}
}

// size is about how many bytes the item and its results hold.
func (it *item) size() int {
	const overhead = 512
	if it == nil {
		return 0
	}
	size := overhead + len(it.Summary) + len(it.Command) + len(it.Output) + len(it.Details)
	for _, block := range it.Content {
		size += len(block.Text) + len(block.Data) + len(block.Arguments)
	}
	for _, result := range it.results {
		size += result.size()
	}
	return size
}
