package session

import (
	"iter"
	"slices"

	"tau/internal/text/rawjson"
)

// A Node is the place of an entry in the tree.
type Node struct {
	ID       string
	ParentID string
	Depth    int  // 0 at a root
	First    bool // among its siblings
	Last     bool
	Active   bool // on the branch that ends at the leaf
}

// Tree yields every entry's node depth first, siblings in file order.
func (s *Session) Tree() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		lastChild, previousSibling := s.links()
		active := make([]bool, s.index.count)
		for n := s.nearestValid(s.leaf); n != none; n = s.index.at(n).parent {
			active[n] = true
		}
		type visit struct {
			node, depth int32
			isLast      bool
		}
		var stack []visit
		pushChildren := func(parent, depth int32) {
			for n := lastChild[parent+1]; n != none; n = previousSibling[n] {
				stack = append(stack, visit{n, depth, n == lastChild[parent+1]})
			}
		}
		pushChildren(none, 0)
		for len(stack) > 0 {
			v := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			n := v.node
			pushChildren(n, v.depth+1)
			s.index.hint = n // the caller is likely to ask for this entry
			visited := Node{
				ID: string(s.index.id(n)), ParentID: string(s.index.id(s.index.at(n).parent)),
				Depth: int(v.depth), First: previousSibling[n] == none, Last: v.isLast, Active: active[n],
			}
			if !yield(visited) {
				return
			}
		}
	}
}

// links validates every entry, and links each parent to its children. The last child of
// the node n is at lastChild[n+1], which leaves lastChild[0] for the last root.
func (s *Session) links() (lastChild, previousSibling []int32) {
	lastChild = slices.Repeat([]int32{none}, int(s.index.count)+1)
	previousSibling = make([]int32, s.index.count)
	for n := range s.index.count {
		if s.isValid(n) {
			parent := s.parent(n)
			previousSibling[n] = lastChild[parent+1]
			lastChild[parent+1] = n
		}
	}
	return lastChild, previousSibling
}

// TreeJSON yields the JSON array of Pi's get_tree in pieces of one entry each. A
// node has its entry, its label and labelTimestamp if any, and its children.
// Each piece is valid until the next.
func (s *Session) TreeJSON() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		piece := []byte("[")
		open := 0
		for n := range s.Tree() {
			for ; open > n.Depth; open-- {
				piece = append(piece, "]}"...)
			}
			if !n.First {
				piece = append(piece, ',')
			}
			out := rawjson.Builder(piece).Open().Raw("entry", s.line(s.index.lookup([]byte(n.ID))))
			if l, ok := s.labels[n.ID]; ok {
				out = out.String("label", l.text).String("labelTimestamp", l.timestamp)
			}
			piece = append(out.Key("children"), '[')
			open++
			if !yield(piece) {
				return
			}
			piece = piece[:0]
		}
		for range open {
			piece = append(piece, "]}"...)
		}
		yield(append(piece, ']'))
	}
}
