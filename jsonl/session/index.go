package session

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// none is the node before the roots, and the result of a failed lookup.
const none int32 = -1

// A kind marks the entries that must be found without reading the others.
type kind uint8

const (
	kindOther kind = iota
	kindModel
	kindThinking
	kindCompaction
	kindLabel
)

// A state says what is known about a node's line.
type state uint8

const (
	unchecked state = iota
	checked
	leftOut // damaged or no entry; it stays in the index to lead its children to its parent
)

// A node is the place of an entry in the file and in the tree.
type node struct {
	offset int64
	size   int32
	line   int32
	parent int32 // always an earlier node, so every walk ends
	idEnd  uint32
	kind   kind
	state  state
	mended bool // the id or the parent is not the one in the line
}

// An index holds the nodes in file order. It takes about 50 bytes an entry and
// has no pointer per entry for the collector to follow.
type index struct {
	pages [][]node // growing one slice would copy it again and again
	count int32
	ids   []byte  // back to back
	table []int32 // open addressing by id; a slot is a node plus one
	seed  maphash.Seed
}

const pageSize = 4096

func (x *index) at(n int32) *node { return &x.pages[uint32(n)/pageSize][uint32(n)%pageSize] }

func (x *index) id(n int32) []byte {
	switch n {
	case none:
		return nil
	case 0:
		return x.ids[:x.at(0).idEnd]
	}
	return x.ids[x.at(n-1).idEnd:x.at(n).idEnd]
}

// add appends a node whose id is not in the index yet.
func (x *index) add(id []byte, n node) int32 {
	switch {
	case x.count == 0:
		x.pages, x.table, x.seed = [][]node{nil}, make([]int32, 32), maphash.MakeSeed()
	case x.count%pageSize == 0:
		x.pages = append(x.pages, make([]node, 0, pageSize))
	}
	if int(x.count)*3 > len(x.table)*2 {
		x.table = make([]int32, 2*len(x.table))
		for old := range x.count {
			x.insert(old)
		}
	}
	x.ids = append(x.ids, id...)
	n.idEnd = uint32(len(x.ids))
	last := &x.pages[len(x.pages)-1]
	*last = append(*last, n)
	x.insert(x.count)
	x.count++
	return x.count - 1
}

func (x *index) insert(n int32) {
	mask := uint64(len(x.table) - 1)
	slot := maphash.Bytes(x.seed, x.id(n)) & mask
	for x.table[slot] != 0 {
		slot = (slot + 1) & mask
	}
	x.table[slot] = n + 1
}

func (x *index) lookup(id []byte) int32 {
	if x.count == 0 {
		return none
	}
	mask := uint64(len(x.table) - 1)
	for slot := maphash.Bytes(x.seed, id) & mask; ; slot = (slot + 1) & mask {
		if n := x.table[slot] - 1; n == none || bytes.Equal(x.id(n), id) {
			return n
		}
	}
}

// path returns the nodes from a root down to leaf.
func (x *index) path(leaf int32) []int32 {
	var nodes []int32
	for n := leaf; n != none; n = x.at(n).parent {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	return nodes
}
