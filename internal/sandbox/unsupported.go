//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"errors"
	"os"
)

var errUnsupported = errors.New("it needs Landlock, which only Linux has, on amd64 or arm64")

func landlockVersion(limit string) (int, error) { return 0, errUnsupported }

func openWithoutLinks(string, int, os.FileMode) (*os.File, error) { return nil, errUnsupported }

// Enter has nothing to do here.
func Enter(args []string) (*Inside, error) { return nil, nil }

// Start is never reached, since [New] fails.
func (s *Sandbox) Start() (*Process, error) { return nil, refusal(errUnsupported) }

func takeRefusals() []string { return nil }
