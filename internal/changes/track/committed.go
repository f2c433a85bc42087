package track

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"tau/internal/changes"
)

// The base's files are recorded as they are on disk. That is their blobs, except for
// line ends: git may check a text out with CRLF and still call it unchanged.

func toCRLF(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")) }

// noteLineEnds notes if data, a file's content, differs from its blob only in having CRLF.
func (p *project) noteLineEnds(f *file, data []byte) {
	mayBe := p.isNew || f.crlf && !f.inBase.Exists()
	if !mayBe || f.repo == nil || f.filtered || f.blob.Mode == changes.Link || int64(len(data)) <= f.size {
		return
	}
	withLF := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if f.blob.Holds(withLF) && bytes.Equal(toCRLF(withLF), data) {
		f.crlf = true
		f.inBase = changes.Version{Mode: f.blob.Mode, ID: f.version.ID}
	}
}

// resolveLineEnds lists the CRLF files in a new base. For a recorded base it works out
// the ids that those files have with CRLF.
func (p *project) resolveLineEnds(ctx context.Context) error {
	if p.isNew {
		p.listLineEnds()
		return nil
	}
	var unresolved []*file
	for _, f := range p.inOrder {
		if f.crlf && !f.inBase.Exists() {
			unresolved = append(unresolved, f)
		}
	}
	return p.contents(ctx, unresolved, func(*file, []byte) error { return nil })
}

// listLineEnds gives the base the shorter list: the files with CRLF, or the rest.
func (p *project) listLineEnds() {
	var with, without []changes.Path
	for _, f := range p.files {
		if f.crlf {
			with = append(with, f.path)
		} else if f.repo != nil {
			without = append(without, f.path)
		}
	}
	p.base.CRLF = with
	if len(without) < len(with) {
		p.base.CRLF = without
		p.base.AllBut = true
	}
	slices.Sort(p.base.CRLF)
	p.isNew = false
}

// contents calls visit with the content of each file in the base, if git still has it.
func (p *project) contents(ctx context.Context, files []*file, visit func(*file, []byte) error) error {
	for _, r := range p.repos {
		var own []*file
		var ids []string
		fetched := sync.OnceValue(func() map[string]string {
			sizes, _ := r.localSizes(ctx) // without them, the content is not known
			return sizes
		})
		for _, f := range files {
			if f.repo == r && (f.size != notFetched || fetched()[f.blob.ID] != "") {
				own = append(own, f)
				ids = append(ids, f.blob.ID)
			}
		}
		if len(own) == 0 || !isRepository(r.dir) {
			continue
		}
		err := r.blobs(ctx, ids, func(i int, data []byte) error {
			f := own[i]
			if f.crlf {
				data = toCRLF(data)
				f.inBase = changes.Version{Mode: f.blob.Mode, ID: p.idOf(data)}
			}
			return visit(f, data)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
