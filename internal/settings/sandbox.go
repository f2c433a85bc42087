package settings

import "slices"

// SandboxModes returns the values of the sandbox setting, from the loosest.
func SandboxModes() []string { return []string{"off", "workspace", "read-only"} }

// TighterSandbox returns the mode that allows less.
func TighterSandbox(a, b string) string {
	modes := SandboxModes()
	if slices.Index(modes, a) > slices.Index(modes, b) {
		return a
	}
	return b
}
