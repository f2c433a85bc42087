package schema

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const maxPatternSize = 4000

// A pattern is a regular expression that may look ahead and behind, as those of
// Zod and Pydantic do and Go's regexp cannot. regexp/syntax compiles it with an
// empty group in place of each lookaround, and a search that meets such a group
// runs the lookaround's own program there.
type pattern struct {
	program     *syntax.Prog
	lookarounds map[int]lookaround // by the number of their group
}

type lookaround struct {
	*pattern
	behind, negated bool
}

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxPatternSize {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPatternSize)
	}
	translated, err := translate(source)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(translated, syntax.Perl)
	if problem, ok := errors.AsType[*syntax.Error](err); ok {
		if !strings.Contains(source, problem.Expr) { // it quotes the translation, which the user has never seen
			return nil, errors.New(problem.Code.String())
		}
		return nil, fmt.Errorf("%s: %s", problem.Code, quote(problem.Expr))
	}
	return newPattern(tree), nil
}

func newPattern(tree *syntax.Regexp) *pattern {
	p := &pattern{lookarounds: map[int]lookaround{}}
	p.takeLookarounds(tree)
	p.program, _ = syntax.Compile(tree.Simplify()) // it takes any tree that has been parsed
	return p
}

// takeLookarounds empties the groups that [translate] has named, and compiles what they held.
func (p *pattern) takeLookarounds(tree *syntax.Regexp) {
	if tree.Name != "" {
		direction, negated := strings.CutPrefix(tree.Name, "not_")
		p.lookarounds[tree.Cap] = lookaround{newPattern(tree.Sub[0]), direction == "behind", negated}
		tree.Sub[0] = &syntax.Regexp{Op: syntax.OpEmptyMatch}
	}
	for _, sub := range tree.Sub {
		p.takeLookarounds(sub)
	}
}

// size counts the instructions of p and its lookarounds. A large class, such as \p{L}, counts as several.
func (p *pattern) size() int {
	size := 0
	for _, inst := range p.program.Inst {
		size += 1 + len(inst.Rune)/64
	}
	for _, l := range p.lookarounds {
		size += l.size()
	}
	return size
}

// matches reports whether p matches anywhere in text.
func (p *pattern) matches(text string, b *budget) bool {
	s := search{pattern: p, text: text, budget: b, lastStart: len(text), end: anywhere}
	return s.run(0)
}

func (l lookaround) holds(text string, at int, b *budget) bool {
	s := search{pattern: l.pattern, text: text, budget: b, lastStart: at, end: anywhere}
	start := at
	if l.behind {
		s.end = at
		start = 0
	}
	return s.run(start) != l.negated
}

const anywhere = -1

// A search follows all ways through a program at once, so it never backtracks.
type search struct {
	*pattern
	text      string
	budget    *budget
	lastStart int // a match may start up to this offset
	end       int // and must end at this one, or anywhere

	at      int      // the offset in text
	visited []int    // for each instruction, one more than the offset at which it was last reached
	waiting []uint32 // the instructions that want the character at the offset
	matched bool
}

func (s *search) run(start int) bool {
	s.budget.spend(stepsPerLookup + len(s.program.Inst)/8)
	if s.budget.isSpent() {
		return false
	}
	s.visited = make([]int, len(s.program.Inst))
	s.at = start
	var reading []uint32
	for !s.budget.isSpent() {
		if s.at <= s.lastStart {
			s.follow(uint32(s.program.Start))
		}
		isStuck := len(s.waiting) == 0 && s.at >= s.lastStart
		if s.matched || isStuck || s.at == len(s.text) || s.at == s.end {
			break
		}
		r, size := utf8.DecodeRuneInString(s.text[s.at:])
		s.at += size
		reading, s.waiting = s.waiting, reading[:0] // swap the two buffers
		for _, pc := range reading {
			inst := &s.program.Inst[pc]
			if inst.MatchRune(r) {
				s.follow(inst.Out)
			}
		}
	}
	return s.matched
}

// follow takes every way from an instruction that reads no character.
func (s *search) follow(pc uint32) {
	if s.visited[pc] == s.at+1 {
		return
	}
	s.visited[pc] = s.at + 1
	s.budget.spend(1)
	inst := &s.program.Inst[pc]
	switch inst.Op {
	case syntax.InstFail:
	case syntax.InstMatch:
		s.matched = s.matched || s.end == anywhere || s.end == s.at
	case syntax.InstAlt, syntax.InstAltMatch:
		s.follow(inst.Out)
		s.follow(inst.Arg)
	case syntax.InstNop:
		s.follow(inst.Out)
	case syntax.InstEmptyWidth:
		if inst.MatchEmptyWidth(s.neighbours()) {
			s.follow(inst.Out)
		}
	case syntax.InstCapture:
		l, isLookaround := s.lookarounds[int(inst.Arg/2)]
		closesGroup := inst.Arg%2 == 1
		if closesGroup || !isLookaround || l.holds(s.text, s.at, s.budget) {
			s.follow(inst.Out)
		}
	default:
		s.waiting = append(s.waiting, pc)
	}
}

// neighbours returns the characters on each side of the offset, and -1 for an end of the text.
func (s *search) neighbours() (before, after rune) {
	before, after = -1, -1
	if s.at > 0 {
		before, _ = utf8.DecodeLastRuneInString(s.text[:s.at])
	}
	if s.at < len(s.text) {
		after, _ = utf8.DecodeRuneInString(s.text[s.at:])
	}
	return before, after
}
