package track

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"tau/internal/changes"
	"tau/internal/sessions"
)

// A FileID is a file's device and inode.
type FileID [2]uint64

// ownFiles are the files that tau itself keeps writing during a call, and that are therefore
// never tracked: its session, its inbox, and wherever its output goes.
//
// Nothing but /proc says where a pipeline such as "tau | jq | tee log" puts that output.
// Without /proc, only a file that gets it directly is known.
type ownFiles struct {
	readers  []string       // the fd folders of the processes that read tau's output
	complete bool           // there are no more readers to find
	paths    []changes.Path // those that the last scan found
}

// stopSearching is for when a call or a run has ended, since the shell has then had time to start the whole pipeline.
func (o *ownFiles) stopSearching() { o.complete = true }

// isOwn reports whether a file is known to be one of tau's own, which a scan need not read.
func (s *scan) isOwn(file stamp) bool {
	return slices.Contains(s.request.Own, FileID{file.device, file.inode})
}

// find returns the files as far as they are known now.
func (o *ownFiles) find(sessionPath string) (ids []FileID) {
	written := []string{"/dev/stdout", "/dev/stderr"}
	if sessionPath != "" {
		written = append(written, sessionPath, sessions.InboxPath(sessionPath))
	}
	isReadOnly := func(descriptor string) bool { return stampOf(descriptor).perm()&0o200 == 0 }
	for _, dir := range o.readers {
		descriptors, _ := filepath.Glob(dir + "/*")
		written = append(written, slices.DeleteFunc(descriptors, isReadOnly)...)
	}
	for _, path := range written {
		var s syscall.Stat_t
		if syscall.Stat(path, &s) == nil {
			ids = append(ids, FileID{uint64(s.Dev), s.Ino})
		}
	}
	return ids
}

// removeFrom takes the files out of the result of a scan. It finds them anew,
// because tee may have created one during that scan.
func (o *ownFiles) removeFrom(files []Found, sessionPath string) []Found {
	if !o.complete {
		o.readers = pipelineReaders()
	}
	own := setOf(o.find(sessionPath))
	o.paths = nil
	return slices.DeleteFunc(files, func(f Found) bool {
		if own[f.FileID] {
			o.paths = append(o.paths, f.Path)
		}
		return own[f.FileID]
	})
}

// pipelineReaders returns the fd folders of the processes that read tau's output, directly or through each other.
func pipelineReaders() []string {
	byInput := sync.OnceValue(processesByInput)
	pipeline := []string{"/proc/self/fd"}
	for i := 0; i < len(pipeline); i++ {
		for _, descriptor := range []string{"/1", "/2"} {
			if pipe, _ := os.Readlink(pipeline[i] + descriptor); strings.HasPrefix(pipe, "pipe:") {
				pipeline = append(pipeline, byInput()[pipe]...)
				delete(byInput(), pipe)
			}
		}
	}
	return pipeline[1:]
}

func processesByInput() map[string][]string {
	byInput := map[string][]string{}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		input, _ := os.Readlink(process + "/fd/0")
		byInput[input] = append(byInput[input], process+"/fd")
	}
	return byInput
}
