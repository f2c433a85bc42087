// Package settings reads tau's configuration: it finds the user's and the project's folders, merges
// their settings.json files, and records which projects the user trusts. It also holds what all
// configuration files share: JSON with comments, and variables in values.
//
// cmd/tau opens each project through a [ProjectOpener], and the packages that have files of their own
// (models, mcp, prompt) read them with the functions here. A project's files are loaded only if the
// user trusts it. Reading takes no lock and creates nothing, and an error names the file and the
// field.
package settings

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tau/internal/sys/fsutil"
	"tau/internal/text/rawjson"
)

// Settings holds the defaults, overridden by the user's settings.json and then by a trusted project's.
// Do not change them once they are shared between goroutines.
type Settings struct {
	AgentDir string `json:"-"`

	DefaultProvider      string            `json:"defaultProvider"`
	DefaultModel         string            `json:"defaultModel"`
	DefaultThinkingLevel string            `json:"defaultThinkingLevel"`
	ModelThinkingLevels  map[string]string `json:"modelThinkingLevels"` // by "provider/id"
	ThinkingBudgets      map[string]int    `json:"thinkingBudgets"`     // by level
	EnabledModels        []string          `json:"enabledModels"`
	HideThinkingBlock    bool              `json:"hideThinkingBlock"`

	SteeringMode   string `json:"steeringMode"` // "all" or "one-at-a-time"
	FollowUpMode   string `json:"followUpMode"`
	ExternalEditor string `json:"externalEditor"`
	Bell           bool   `json:"bell"`

	SessionDir string     `json:"sessionDir"` // as written; see the function SessionDir
	Compaction Compaction `json:"compaction"`
	Retry      Retry      `json:"retry"`

	TrackChanges *bool `json:"trackChanges"` // nil means the frontend's default
	Ask          *bool `json:"ask"`          // likewise; a project can only turn it on

	ShellPath           string  `json:"shellPath"`
	ShellCommandPrefix  string  `json:"shellCommandPrefix"`
	CommandWaitSeconds  float64 `json:"commandWaitSeconds"` // 0 means for ever
	EnableSkillCommands bool    `json:"enableSkillCommands"`

	Sandbox string `json:"sandbox"` // a project can only tighten it

	// A project cannot set these two.
	DefaultProjectTrust string `json:"defaultProjectTrust"` // "ask", "always" or "never"
	HTTPProxy           string `json:"httpProxy"`

	HTTPIdleTimeout time.Duration `json:"-"` // 0 means none
	Extensions      Paths         `json:"-"`
	Skills          Paths         `json:"-"`
	Prompts         Paths         `json:"-"`

	toolLists   [][]string // each file's defaultTools
	unsupported []string   // see [Settings.Unsupported]
}

// Compaction says when a session is compacted and how much of it is kept.
type Compaction struct {
	Enabled          bool `json:"enabled"`
	ReserveTokens    int  `json:"reserveTokens"`
	KeepRecentTokens int  `json:"keepRecentTokens"`
	MaxContextTokens int  `json:"maxContextTokens"` // 0 means the whole window

	overrides []map[string]compactionOverride // each file's modelOverrides, by "provider/id"
}

// A compactionOverride holds one model's token counts, each nil if not set.
type compactionOverride struct {
	ReserveTokens    *int `json:"reserveTokens"`
	KeepRecentTokens *int `json:"keepRecentTokens"`
	MaxContextTokens *int `json:"maxContextTokens"`
}

// For returns c with the overrides of one model applied.
func (c Compaction) For(provider, id string) Compaction {
	for _, file := range c.overrides {
		c = c.with(file[provider+"/"+id])
	}
	return c
}

func (c Compaction) with(override compactionOverride) Compaction {
	c.ReserveTokens = *cmp.Or(override.ReserveTokens, &c.ReserveTokens)
	c.KeepRecentTokens = *cmp.Or(override.KeepRecentTokens, &c.KeepRecentTokens)
	c.MaxContextTokens = *cmp.Or(override.MaxContextTokens, &c.MaxContextTokens)
	return c
}

// Retry says how a failed request is tried again.
type Retry struct {
	Enabled         bool          `json:"enabled"`
	MaxRetries      int           `json:"maxRetries"`
	BaseDelayMs     int           `json:"baseDelayMs"`
	MaxAgentDelayMs int           `json:"maxAgentDelayMs"`
	Provider        ProviderRetry `json:"provider"`

	IsSet bool `json:"-"` // a settings file has a retry object
}

// ProviderRetry bounds what a server may ask of a retry.
type ProviderRetry struct {
	MaxRetryDelayMs int `json:"maxRetryDelayMs"` // the longest Retry-After to honour; 0 means any
}

// Defaults returns the settings of a user who has set nothing.
func Defaults(agentDir string) *Settings {
	return &Settings{
		AgentDir:     agentDir,
		SteeringMode: "one-at-a-time",
		FollowUpMode: "one-at-a-time",
		Compaction:   Compaction{Enabled: true, ReserveTokens: 16384, KeepRecentTokens: 20000, MaxContextTokens: 200_000},
		Retry: Retry{
			Enabled: true, MaxRetries: 3, BaseDelayMs: 2000, MaxAgentDelayMs: 60000,
			Provider: ProviderRetry{MaxRetryDelayMs: 60000},
		},
		CommandWaitSeconds:  120,
		EnableSkillCommands: true,
		Bell:                true,
		DefaultProjectTrust: "ask",
		Sandbox:             "off",
		HTTPIdleTimeout:     300 * time.Second,
	}
}

// Load reads settings.json from agentDir and then from projectDir, which is ""
// unless the project is trusted. Either file may be missing.
func Load(agentDir, projectDir string) (*Settings, error) {
	s := Defaults(agentDir)
	if err := s.merge(agentDir, false); err != nil {
		return nil, err
	}
	if projectDir != "" && !fsutil.SameFile(projectDir, agentDir) {
		user := *s
		s.Ask = nil // or the project's value would be decoded into the user's
		if err := s.merge(projectDir, true); err != nil {
			return nil, err
		}
		s.DefaultProjectTrust = user.DefaultProjectTrust
		s.HTTPProxy = user.HTTPProxy
		if s.Ask == nil || !*s.Ask {
			s.Ask = user.Ask
		}
		s.Sandbox = TighterSandbox(user.Sandbox, s.Sandbox)
	}
	s.ShellPath = fsutil.UserHome().Expand(s.ShellPath)
	return s, nil
}

// mergedFields holds the fields of one file that need more than replacing the earlier value.
type mergedFields struct {
	HTTPIdleTimeoutMs any            `json:"httpIdleTimeoutMs"` // a number or "disabled"
	DefaultTools      []string       `json:"defaultTools"`
	Extensions        []string       `json:"extensions"`
	Skills            []string       `json:"skills"`
	Prompts           []string       `json:"prompts"`
	Retry             map[string]any `json:"retry"`
	Compaction        struct {
		ModelOverrides map[string]compactionOverride `json:"modelOverrides"`
	} `json:"compaction"`
}

// merge applies dir's settings.json on top of s. It relies on encoding/json, which merges nested
// objects when it decodes into a filled struct.
func (s *Settings) merge(dir string, project bool) error {
	path := filepath.Join(dir, "settings.json")
	data, err := ReadFile(path, MaxJSONSize)
	if err != nil {
		return Optional(err)
	}
	var l mergedFields
	for _, fields := range []any{s, &l} {
		if err := DecodeJSON(path, data, fields); err != nil {
			return err
		}
	}
	if err := check(path, s, &l); err != nil {
		return err
	}
	s.Compaction.overrides = append(s.Compaction.overrides, l.Compaction.ModelOverrides)
	if l.HTTPIdleTimeoutMs != nil {
		ms, _ := l.HTTPIdleTimeoutMs.(float64) // "disabled" is 0
		s.HTTPIdleTimeout = time.Duration(ms) * time.Millisecond
	}
	s.Retry.IsSet = s.Retry.IsSet || len(l.Retry) > 0
	if l.DefaultTools != nil {
		s.toolLists = append(s.toolLists, l.DefaultTools)
	}
	data = Standard(data)
	if packages := rawjson.Get(data, "packages"); bytes.ContainsAny(packages, `"{`) { // it lists one
		s.unsupported = append(s.unsupported, `"packages" in `+path)
	}
	if rawjson.Bool(rawjson.Get(rawjson.Get(data, "images"), "blockImages")) {
		s.unsupported = append(s.unsupported, `"images.blockImages" in `+path)
	}
	s.Extensions.add(dir, l.Extensions, project)
	s.Skills.add(dir, l.Skills, project)
	s.Prompts.add(dir, l.Prompts, project)
	return nil
}

// ThinkingLevel returns the level that is set for that model, or "".
func (s *Settings) ThinkingLevel(provider, id string) string {
	return cmp.Or(s.ModelThinkingLevels[provider+"/"+id], s.DefaultThinkingLevel)
}

// DefaultTools returns the names of the tools that start enabled. builtin is the selection to use if
// no file changes it. The result may name tools that tau does not have.
func (s *Settings) DefaultTools(builtin []string) []string {
	for _, list := range s.toolLists {
		builtin = selectTools(builtin, list)
	}
	return builtin
}

// selectTools applies one file's list to the current selection.
// Plain names, or an empty list, replace it; then +name adds and -name removes.
func selectTools(current, list []string) []string {
	isChange := func(entry string) bool { return strings.HasPrefix(entry, "+") || strings.HasPrefix(entry, "-") }
	plain := slices.DeleteFunc(slices.Clone(list), isChange)
	changes := slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return !isChange(entry) })
	if len(plain) == 0 && len(changes) > 0 {
		plain = current
	}
	selected := []string{}
	for _, entry := range slices.Concat(plain, changes) {
		name := strings.TrimLeft(entry, "+-")
		if strings.HasPrefix(entry, "-") {
			selected = slices.DeleteFunc(selected, func(have string) bool { return have == name })
		} else if !slices.Contains(selected, name) {
			selected = append(selected, name)
		}
	}
	return selected
}

// SandboxModes returns the values of the sandbox setting, from the loosest to the strictest.
func SandboxModes() []string { return []string{"off", "workspace", "read-only"} }

// TighterSandbox returns the mode that allows less.
func TighterSandbox(a, b string) string {
	modes := SandboxModes()
	if slices.Index(modes, a) > slices.Index(modes, b) {
		return a
	}
	return b
}

// Unsupported returns a note that lists the parts of a Pi set-up that a user would rely on and that have
// no effect in tau, or "" if there are none. harmless is true if the note is only about key bindings,
// which cannot affect a run.
func (s *Settings) Unsupported() (note string, harmless bool) {
	names := s.unsupported
	if path := filepath.Join(s.AgentDir, "keybindings.json"); fsutil.Exists(path) {
		names = append([]string{path}, names...)
	}
	if len(names) == 0 {
		return "", true
	}
	return "these are Pi's and have no effect in tau: " + strings.Join(names, ", "), len(s.unsupported) == 0
}
