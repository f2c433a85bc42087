package track

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"tau/internal/changes"
)

// scratchName is always the same, so a restore that is run again replaces what a killed one left.
const scratchName = ".tau-restore.tmp"

// keptSuffix ends the name of a copy that a restore keeps.
const keptSuffix = ".tau-kept"

const usualFolderPerm = 0o755

// A writer changes the files under one root. It never goes through a link.
type writer struct {
	*project
	files   *os.Root
	request *Request
	reply   Reply
}

// write answers a [Write] request. It writes the base's files last, as git hands them over.
func (p *project) write(ctx context.Context, request *Request) (*Reply, error) {
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	w := &writer{project: p, files: root, request: request}
	var committed []*file
	waiting := map[*file]Put{}
	for _, put := range request.Puts {
		if put.FromBase {
			err = p.load(ctx)
			committed = append(committed, p.file(put.Path))
			waiting[p.file(put.Path)] = put
		} else {
			err = w.put(put)
		}
		if err != nil {
			return nil, err
		}
	}
	err = p.contents(ctx, committed, func(f *file, data []byte) error {
		put := waiting[f]
		delete(waiting, f)
		put.Data = data
		return w.put(put)
	})
	for f := range waiting {
		return nil, cmp.Or(err, fmt.Errorf("%s: git no longer has its content", f.path.Shown()))
	}
	return &w.reply, err
}

func (w *writer) put(put Put) error {
	err := w.checkOutsideGit(put.Path)
	if err == nil && put.Keep {
		err = w.moveAside(put)
	}
	if err == nil && put.Version.Exists() {
		err = w.replace(put)
	} else if err == nil {
		err = w.remove(put.Path)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // which would name the scratch file
	}
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", put.Path.Shown(), err)
	}
	return nil
}

// checkOutsideGit also covers a git folder that lies in the project under another name.
func (w *writer) checkOutsideGit(p changes.Path) error {
	if gitDir, inside := w.relative(w.commonDir); inside && p.Within(gitDir) {
		return errors.New("it is in the git folder")
	}
	return changes.CheckPaths(p)
}

// moveAside renames whatever is in a put's way to NAME.tau-kept, or to a numbered name if that is taken.
func (w *writer) moveAside(put Put) error {
	check := w.newFolderCheck()
	p := put.Path
	for put.Version.Exists() && !check.isRealFolder(p.Parent()) {
		p = p.Parent()
	}
	if check.stamp(p) == (stamp{}) {
		return nil
	}
	kept := p + keptSuffix
	isReserved := func(path changes.Path) bool { return path.Within(kept) }
	for n := 2; check.stamp(kept) != (stamp{}) || slices.ContainsFunc(w.request.Reserved, isReserved); n++ {
		kept = p + keptSuffix + "-" + changes.Path(strconv.Itoa(n))
	}
	w.reply.Copies = append(w.reply.Copies, kept)
	return w.files.Rename(string(p), string(kept))
}

// remove also removes the folders that it leaves empty, as git does.
func (w *writer) remove(p changes.Path) error {
	check := w.newFolderCheck()
	if check.stamp(p).gitMode() != "" {
		if err := w.files.Remove(string(p)); err != nil {
			return err
		}
	}
	workingDir, _ := w.relative(w.dir)
	for folder := p.Parent(); folder != "" && !workingDir.Within(folder); folder = folder.Parent() {
		if check.isRealFolder(folder) && w.files.Remove(string(folder)) != nil {
			break
		}
	}
	return nil
}

// replace puts a file in place whole, by way of a scratch file beside it.
func (w *writer) replace(put Put) error {
	if err := w.makeFolder(put.Path.Parent()); err != nil {
		return err
	}
	old := stampOf(w.absolute(put.Path))
	if old.isFolder() {
		if err := w.removeEmpty(string(put.Path)); err != nil {
			return err
		}
	}
	scratch := path.Join(string(put.Path.Parent()), scratchName)
	w.files.Remove(scratch) // most often there is none
	err := w.create(scratch, put, old)
	if err == nil {
		err = w.files.Rename(scratch, string(put.Path))
	}
	if err != nil {
		w.files.Remove(scratch)
	}
	return err
}

func (w *writer) makeFolder(folder changes.Path) error {
	if folder == "" {
		return nil
	}
	if err := w.makeFolder(folder.Parent()); err != nil {
		return err
	}
	if stampOf(w.absolute(folder)).isFolder() {
		return nil
	}
	var perm fs.FileMode // the strictest that it has had
	for _, recorded := range w.request.FolderPerms {
		if recorded.Path == folder {
			perm = cmp.Or(perm, fs.ModePerm)&recorded.Perm | 0o700 // its files must still be written
		}
	}
	return w.files.Mkdir(string(folder), cmp.Or(perm, usualFolderPerm)) // fails on a link
}

// removeEmpty removes a folder that holds nothing but folders.
func (w *writer) removeEmpty(folder string) error {
	entries, _ := os.ReadDir(w.root + "/" + folder) // if not, Remove says why
	for _, entry := range entries {
		if entry.IsDir() {
			w.removeEmpty(folder + "/" + entry.Name())
		}
	}
	return w.files.Remove(folder)
}

// create gives a file no permission that the file it replaces lacks, or that the put does not allow.
// Only the executable bits come from its version, unless core.fileMode is false.
func (w *writer) create(name string, put Put, old stamp) error {
	if put.Version.Mode == changes.Link {
		return w.files.Symlink(string(put.Data), name)
	}
	replacesFile := old.gitMode() == changes.Regular || old.gitMode() == changes.Executable
	perm := fs.FileMode(0o666)
	if replacesFile {
		perm = old.perm() & 0o666
	}
	if put.Version.Mode == changes.Executable {
		perm |= 0o100 | perm&0o044>>2
	}
	if put.Perm != 0 {
		perm &= put.Perm
	}
	if replacesFile && w.project.files[put.Path].hasModeOfBlob() {
		perm = old.perm()
	}
	file, err := w.files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = file.Write(put.Data)
	if err == nil && replacesFile {
		err = file.Chmod(perm) // whatever the umask
	}
	return errors.Join(err, file.Close())
}
