package session

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// none stands for no node: the parent of a root, or the result of a failed lookup.
const none int32 = -1

// notedTypes are the types of entry that must be found without reading every line. The first stands for any other.
var notedTypes = [...]Type{"", TypeModelChange, TypeThinkingLevel, TypeCompaction, TypeLabel, TypeSessionInfo, TypeCustom}

// A state says what is known about a node's line.
type state uint8

const (
	unchecked state = iota
	checked
	skipped // damaged, or not an entry; it stays in the index to link its children to its parent
)

// A node is the place of an entry in the file and in the tree.
type node struct {
	offset   int64
	size     int32
	line     int32
	parent   int32 // always an earlier node, so every walk ends
	idEnd    uint32
	noted    uint8 // an index of notedTypes
	state    state
	repaired bool // the id or the parent was corrected, and differs from the one in the line
	ruledOut bool // the line cannot match the search that the session was read for
}

// is reports whether the node has a type, which must be one of notedTypes.
func (n *node) is(t Type) bool { return notedTypes[n.noted] == t }

// An index holds the nodes in file order. It takes about 60 bytes an entry and
// has no pointer per entry for the collector to follow.
type index struct {
	pages [][]node // growing one slice would copy it again and again
	count int32
	ids   []byte // all ids, one after the other
	table []slot // open addressing by id, which makes opening a file a fifth faster than a map does
	seed  maphash.Seed
	hint  int32 // the node that is likely to be looked up next
}

// A slot keeps its id's hash, so that probing and growing the table read no node.
type slot struct {
	hash uint32
	next int32 // the node plus one; 0 in an empty slot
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
		x.pages = [][]node{make([]node, 0, 32)}
		x.table = make([]slot, 64)
		x.seed = maphash.MakeSeed()
	case x.count%pageSize == 0:
		x.pages = append(x.pages, make([]node, 0, pageSize))
	}
	x.ids = append(x.ids, id...)
	n.idEnd = uint32(len(x.ids))
	last := &x.pages[len(x.pages)-1]
	*last = append(*last, n)
	x.count++
	x.insert(slot{x.hash(id), x.count})
	if int(x.count)*4 > len(x.table)*3 {
		old := x.table
		x.table = make([]slot, 2*len(old))
		for _, s := range old {
			if s.next != 0 {
				x.insert(s)
			}
		}
	}
	return x.count - 1
}

func (x *index) hash(id []byte) uint32 { return uint32(maphash.Bytes(x.seed, id)) }

func (x *index) insert(s slot) {
	mask := uint32(len(x.table) - 1)
	i := s.hash & mask
	for x.table[i].next != 0 {
		i = (i + 1) & mask
	}
	x.table[i] = s
}

// lookup returns the node with this id, or none.
func (x *index) lookup(id []byte) int32 {
	if x.count == 0 {
		return none
	}
	if bytes.Equal(x.id(x.hint), id) {
		return x.hint
	}
	hash := x.hash(id)
	mask := uint32(len(x.table) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if s := x.table[i]; s.next == 0 || s.hash == hash && bytes.Equal(x.id(s.next-1), id) {
			return s.next - 1 // none for an empty slot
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
