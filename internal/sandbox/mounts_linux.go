//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"tau/internal/sys/fsutil"
)

const (
	sysOpenTree     = 428
	sysMoveMount    = 429
	sysMountSetattr = 442

	atCwd         = ^uintptr(99) // -100
	atNoFollow    = 0x100
	atEmptyPath   = 0x1000
	atRecursive   = 0x8000
	openTreeClone = 1
	moveFromFd    = 4
	attrReadOnly  = 1

	plainMount = syscall.MS_NOSUID | syscall.MS_NODEV
)

// arrangeMounts makes the whole tree read-only, which also covers modes and
// times as Landlock does not, and then mounts something for each rule.
func (p *plan) arrangeMounts() error {
	if !p.Namespaces {
		return nil
	}
	if err := mount("", "/", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	layers := p.mountLayers()
	view := p.view()
	if view[p.GitRoot] == outline { // its folders are now separate mounts, at which git would stop looking for .git
		os.Setenv("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")
	}
	copies, err := p.copySources(view, layers)
	if err != nil {
		return err
	}
	if err := setReadOnly(atCwd, "/", atRecursive); err != nil {
		return err
	}
	if err := mountPrivateSystems(); err != nil {
		return err
	}
	covers := rules{}
	for _, path := range slices.Sorted(maps.Keys(view)) {
		if copied, ok := copies[path]; ok {
			err = copied.attach(path)
		} else {
			os.MkdirAll(path, 0o755) // it may lie in a folder that is new and empty
			err = mount("tmpfs", path, plainMount, "size=1m")
			covers[path] = view[path]
		}
		if err != nil && !view.wasRemoved(path, err) {
			return err
		}
	}
	for link, target := range p.Links { // both calls fail where the real link is still visible
		os.MkdirAll(filepath.Dir(link), 0o755)
		os.Symlink(target, link)
	}
	return sealCovers(covers)
}

// copySources takes a copy of what each rule mounts, while it is still visible and
// writable. A folder that is to be covered with an empty one gets none.
func (p *plan) copySources(view rules, layers map[string]string) (map[string]tree, error) {
	copies := map[string]tree{}
	for path, rule := range view {
		source := path
		switch {
		case rule == outline || rule == hidden && isDir(path):
			continue
		case rule == hidden:
			source = p.blank()
		case rule == private:
			source = p.privateTmp()
		case rule == layered:
			source = layers[path]
		}
		copied, err := copyTree(source, rule == readable || rule == hidden)
		switch {
		case err == nil:
			copies[path] = copied
		case view.wasRemoved(path, err):
			delete(view, path)
		default:
			return nil, err
		}
	}
	return copies, nil
}

// wasRemoved reports whether err only means that a path which was to be shown has just
// been removed, as the entries of the real /tmp often are. The sandbox then does without it.
func (r rules) wasRemoved(path string, err error) bool {
	return errors.Is(err, fs.ErrNotExist) && r[path] == readable && r.at(filepath.Dir(path)) != writable
}

// mountLayers mounts an overlay of each cache in the scratch folder, and returns where.
// A cache that cannot have one is dropped from the plan, with a note, and the caches within
// it are tried instead. That happens when one of those is a mount, as CI's volumes are.
func (p *plan) mountLayers() map[string]string {
	mounted := map[string]string{}
	candidates := p.Layers
	p.Layers = nil
	for i, path := range candidates {
		if inAny(p.Layers, path) {
			continue
		}
		dir := filepath.Join(p.Scratch, "layer"+strconv.Itoa(i))
		err := p.mountLayer(path, dir)
		if err == nil {
			mounted[path] = dir
			p.Layers = append(p.Layers, path)
		} else if !inAny(candidates[:i], path) { // one note covers a folder and all within it
			p.Notes = append(p.Notes, fmt.Sprintf("the sandbox cannot lay a throwaway layer over %s (%v), so builds "+
				"may be slow or unable to download; TMPDIR on a local disk may help, or --allow-write shares the cache", path, err))
		}
	}
	return mounted
}

// mountLayer mounts the overlay on dir, and keeps its parts in that folder, beneath it.
func (p *plan) mountLayer(path, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := os.Chdir(dir); err != nil { // relative names need no quoting in the options
		return err
	}
	err := errors.Join(os.Symlink(path, "real"), os.Mkdir("hidden", 0o700), os.Mkdir("upper", 0o755), os.Mkdir("work", 0o700))
	for _, other := range p.Rules.hiddenPaths() {
		if fsutil.Contains(path, other) && p.Rules.at(filepath.Dir(other)) != hidden {
			err = errors.Join(err, whiteOut(path, other))
		}
	}
	if err != nil {
		return err
	}
	// Without "volatile", unmounting would wait until the whole disk has been synced.
	const options = "lowerdir=hidden:real,upperdir=upper,workdir=work,userxattr,volatile"
	if err := syscall.Mount("overlay", dir, "overlay", plainMount, options); err != nil {
		return os.NewSyscallError("overlay mount", err)
	}
	for _, other := range p.NotCached {
		if fsutil.Contains(path, other) && !fsutil.Exists(other) && p.Rules.at(filepath.Dir(other)) == readable {
			err = errors.Join(err, forbidCreating(dir+other[len(path):]))
		}
	}
	return err
}

// forbidCreating keeps a path in a layer missing. An empty file would not do, because Maven refuses
// empty settings. So the path becomes a dangling link into the read-only root, mounted on itself so
// that it cannot be replaced.
func forbidCreating(path string) error {
	os.MkdirAll(filepath.Dir(path), 0o755) // if it fails, so does the link
	if err := os.Symlink("/read-only-in-the-sandbox", path); err != nil {
		return err
	}
	link, err := copyTree(path, true)
	if err != nil {
		return err
	}
	return link.attach(path)
}

// whiteOut removes a hidden path from the layer that is being built over cache. Unlike a mount
// over the path, this still holds when the real file is replaced or is created later.
func whiteOut(cache, path string) error {
	for !fsutil.Exists(filepath.Dir(path)) {
		path = filepath.Dir(path)
	}
	marker := "hidden" + path[len(cache):]
	if err := os.MkdirAll(filepath.Dir(marker), 0o755); err != nil || fsutil.Exists(marker) {
		return err
	}
	return os.NewSyscallError("mknod", syscall.Mknod(marker, syscall.S_IFCHR, 0))
}

func mountPrivateSystems() error {
	err := mount("proc", "/proc", plainMount|syscall.MS_NOEXEC, "")
	if err == nil && fsutil.Exists("/dev/pts") {
		err = mount("devpts", "/dev/pts", syscall.MS_NOSUID, "newinstance,ptmxmode=0666")
	}
	if err == nil && fsutil.Exists(sharedMemory) {
		err = mount("tmpfs", sharedMemory, plainMount, "")
	}
	return err
}

// sealCovers makes the covering folders read-only. One over a hidden folder cannot
// be listed, but can be passed through if something is mounted beneath it.
func sealCovers(covers rules) error {
	for path, rule := range covers {
		entries, _ := os.ReadDir(path)
		mode := os.FileMode(0)
		switch {
		case rule == outline:
			mode = 0o555
		case len(entries) > 0:
			mode = 0o111
		}
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
		if err := setReadOnly(atCwd, path, 0); err != nil {
			return err
		}
	}
	return nil
}

func mount(kind, path string, flags uintptr, options string) error {
	return os.NewSyscallError("mount "+path, syscall.Mount(kind, path, kind, flags, options))
}

// A tree is a copy of the mounts at a path, not yet attached anywhere.
type tree struct {
	fd    uintptr
	isDir bool
}

func copyTree(path string, readOnly bool) (tree, error) {
	const flags = openTreeClone | syscall.O_CLOEXEC | atRecursive | atNoFollow
	fd, _, errno := syscall.Syscall(sysOpenTree, atCwd, uintptr(unsafe.Pointer(cString(path))), flags)
	if errno != 0 {
		return tree{}, failure("open_tree "+path, errno)
	}
	copied := tree{fd, isDir(path)}
	if !readOnly {
		return copied, nil
	}
	return copied, setReadOnly(fd, "", atEmptyPath|atRecursive)
}

func (t tree) attach(path string) error {
	defer syscall.Close(int(t.fd))
	switch { // if no mount point can be made, the mount reports it
	case fsutil.Exists(path):
	case t.isDir:
		os.MkdirAll(path, 0o755)
	default:
		os.MkdirAll(filepath.Dir(path), 0o755)
		os.WriteFile(path, nil, 0)
	}
	_, _, errno := syscall.Syscall6(sysMoveMount, t.fd, uintptr(unsafe.Pointer(cString(""))),
		atCwd, uintptr(unsafe.Pointer(cString(path))), moveFromFd, 0)
	return failure("move_mount "+path, errno)
}

func setReadOnly(fd uintptr, path string, flags uintptr) error {
	attributes := struct{ set, clear, propagation, userNamespace uint64 }{set: attrReadOnly}
	_, _, errno := syscall.Syscall6(sysMountSetattr, fd, uintptr(unsafe.Pointer(cString(path))), flags,
		uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	return failure("mount_setattr "+path, errno)
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }
