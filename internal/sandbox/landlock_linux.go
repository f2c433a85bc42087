//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"tau/internal/sys/fsutil"
)

const (
	sysLandlockCreate   = 444
	sysLandlockAddRule  = 445
	sysLandlockRestrict = 446

	openPathOnly = 0x200000 // O_PATH
)

// Landlock's rights on files, in the order of their bits.
const (
	mayExecute uint64 = 1 << iota
	mayWriteFile
	mayReadFile
	mayList
	mayRemoveDir
	mayRemoveFile
	mayMakeCharDevice
	mayMakeDir
	mayMakeFile
	mayMakeSocket
	mayMakeFifo
	mayMakeBlockDevice
	mayMakeLink
	mayRefer
	mayTruncate
	mayControlDevice // not handled: only harmless devices can be opened
	mayConnect       // needed only for a socket that was made outside

	rightsToRead  = mayExecute | mayReadFile | mayList
	rightsOfFiles = mayExecute | mayReadFile | mayWriteFile | mayTruncate | mayConnect
	rightsToWrite = (mayControlDevice - 1) &^ (mayMakeCharDevice | mayMakeBlockDevice)
)

// landlockVersion returns the kernel's, or the limit if that is a lower number.
func landlockVersion(limit string) (int, error) {
	const askVersion = 1
	result, _, errno := syscall.RawSyscall(sysLandlockCreate, 0, 0, askVersion)
	if errno != 0 {
		return 0, fmt.Errorf("this system has no Landlock (%w)", errno)
	}
	version := int(result)
	if most, err := strconv.Atoi(limit); err == nil {
		version = min(version, most)
	}
	if version < 1 {
		return 0, errors.New("TAU_SANDBOX_LANDLOCK turns Landlock off")
	}
	return version, nil
}

// A ruleset collects what is allowed. It keeps the first error, so that callers check once.
type ruleset struct {
	plan    *plan
	fd      uintptr
	handled uint64
	err     error
}

// handledRights are those that the ruleset denies where no rule grants them.
func (p *plan) handledRights() uint64 {
	rights := mayRefer - 1
	if p.Landlock >= landlockRefer {
		rights |= mayRefer
	}
	if p.Landlock >= landlockTruncate {
		rights |= mayTruncate
	}
	if p.Landlock >= landlockSockets {
		rights |= mayConnect
	}
	return rights
}

func (p *plan) newRuleset() (*ruleset, error) {
	attributes := struct{ files, network, scopes uint64 }{files: p.handledRights()}
	if p.Landlock >= landlockScopes {
		const abstractSockets, signals = 1, 2
		attributes.scopes = abstractSockets | signals
	}
	fd, _, errno := syscall.RawSyscall(sysLandlockCreate,
		uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	return &ruleset{plan: p, fd: fd, handled: attributes.files}, failure("landlock_create_ruleset", errno)
}

// fill adds the rules for all that exists outside the sandbox. A rule is about
// a file and not its path, so tau does this while the child is still starting.
func (r *ruleset) fill() error {
	p := r.plan
	// Root could read any file from the disk's device.
	unreadable := slices.Concat([]string{"/dev"}, p.SessionFolders, slices.DeleteFunc(p.Rules.hiddenPaths(), p.hiddenByMountOnly))
	r.allowReading("/", unreadable)
	for path, rule := range p.Rules {
		switch rule {
		case readable:
			r.allowReading(path, unreadable)
		case writable:
			r.allow(path, rightsToWrite, syscall.O_NOFOLLOW)
		}
	}
	for _, path := range p.Sockets {
		r.allow(path, mayConnect, syscall.O_NOFOLLOW)
	}
	if p.Namespaces {
		r.allow("/", mayList, 0) // mounts cover the hidden folders
	}
	r.allow(ownProgram, rightsToRead, 0)
	return r.err
}

// applyLandlock runs in the child. It adds the rules for what the child has
// mounted, and waits until tau has added the others.
func (c *child) applyLandlock() error {
	defer syscall.Close(rulesetFd)
	r := &ruleset{plan: c.plan, fd: rulesetFd, handled: c.handledRights()}
	r.allow("/proc", rightsToRead, 0)
	r.allowDevices()
	for _, path := range c.Layers {
		r.allow(path, rightsToWrite, 0)
	}
	if c.Tmp != "" {
		r.allow(c.Tmp, rightsToWrite, 0)
	}
	if r.err != nil {
		return r.err
	}
	if _, err := receiveMessage(controlFd, &c.noSupervision); err != nil {
		return fmt.Errorf("waiting for the rules: %w", err)
	}
	const allThreads = 8
	_, _, errno := syscall.Syscall(sysLandlockRestrict, r.fd, c.threadFlag(allThreads), 0)
	return failure("landlock_restrict_self", errno)
}

// hiddenByMountOnly reports whether a hidden path is left to its mount alone. For Landlock
// to hide it, each of its siblings in /tmp or /etc would need a rule, which is slow and
// would make files that appear there later unreadable.
func (p *plan) hiddenByMountOnly(path string) bool {
	isOwn := path == filepath.Dir(p.Scratch)
	isSystem := fsutil.Contains("/etc", path) && slices.Contains(strings.Fields(storesOfRoot), strings.TrimPrefix(path, "/etc/"))
	return p.Namespaces && (isOwn || isSystem)
}

func (r *ruleset) allowDevices() {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts"} {
		r.allow("/dev/"+name, mayReadFile|mayWriteFile|mayTruncate|mayList, 0)
	}
	r.allow(sharedMemory, rightsToWrite, 0)
}

// allowReading allows all of a tree but the unreadable paths. Landlock cannot
// deny beneath what it allows, so on the way to each it allows the siblings.
func (r *ruleset) allowReading(path string, unreadable []string) {
	var below []string
	for _, other := range unreadable {
		if fsutil.Contains(path, other) {
			below = append(below, other)
		}
	}
	if len(below) == 0 {
		r.allow(path, rightsToRead, syscall.O_NOFOLLOW)
		return
	}
	if path == "/dev" || r.plan.Rules[path] == hidden {
		return
	}
	isHiddenFolder := func(other string) bool { return r.plan.Rules[other] == hidden && isDir(other) }
	if !r.plan.Namespaces && !slices.ContainsFunc(below, isHiddenFolder) { // the right to list would extend to it
		r.allow(path, mayList, syscall.O_NOFOLLOW)
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		// A link needs no rule: the file that it leads to decides.
		if entry.Type() != fs.ModeSymlink && !r.plan.isSessionFile(path, entry.Name()) {
			r.allowReading(filepath.Join(path, entry.Name()), below)
		}
	}
	if len(entries) == 0 {
		r.allowUnlisted(path, below)
	}
}

// allowUnlisted handles a folder that cannot be listed, as /home may be. It descends only
// into the entries that lead to an unreadable path, since no other names are known.
func (r *ruleset) allowUnlisted(dir string, unreadable []string) {
	passed := map[string]bool{dir: true}
	for _, path := range unreadable {
		for !passed[path] && filepath.Dir(path) != dir {
			path = filepath.Dir(path)
		}
		if !passed[path] && isDir(path) {
			passed[path] = true
			r.allowReading(path, unreadable)
		}
	}
}

// allow grants rights beneath path. A path that cannot be opened is skipped, and stays
// denied.
func (r *ruleset) allow(path string, rights uint64, flags int) {
	fd, err := syscall.Open(path, openPathOnly|syscall.O_CLOEXEC|flags, 0)
	if err != nil {
		return
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	syscall.Fstat(fd, &stat)
	if stat.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		rights &= rightsOfFiles
	}
	rule := struct {
		rights uint64
		fd     int32
	}{rights & r.handled, int32(fd)}
	if rule.rights == 0 {
		return
	}
	const pathBeneath = 1
	_, _, errno := syscall.RawSyscall6(sysLandlockAddRule, r.fd, pathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	// A namespace's file, such as "ip netns" leaves in /run, can have no rule.
	if r.err == nil && errno != syscall.EBADFD {
		r.err = failure("landlock_add_rule "+path, errno)
	}
}
