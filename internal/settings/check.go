package settings

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"tau/loop"
)

// maxCount bounds every number, so that milliseconds fit a time.Duration.
const maxCount = 1_000_000_000_000

// A checker validates the values of one file and remembers the first error.
type checker struct {
	path string
	err  error
}

func (c *checker) fail(field, want string, got any) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %s: expected %s, found %#v", c.path, field, want, got)
	}
}

func (c *checker) oneOf(field, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		c.fail(field, "one of "+strings.Join(allowed, ", "), value)
	}
}

func (c *checker) count(field string, value *int) {
	if value != nil && (*value < 0 || *value > maxCount) {
		c.fail(field, "a number from 0 to 10^12", *value)
	}
}

// check rejects values that have the right type but are out of range. It runs after each file is
// merged, so a bad value must have come from the file at path.
func check(path string, s *Settings, l *mergedFields) error {
	c := checker{path: path}
	if s.DefaultThinkingLevel != "" {
		c.oneOf("defaultThinkingLevel", s.DefaultThinkingLevel, loop.ThinkingLevels()...)
	}
	c.oneOf("sandbox", s.Sandbox, SandboxModes()...)
	c.oneOf("steeringMode", s.SteeringMode, "all", "one-at-a-time")
	c.oneOf("followUpMode", s.FollowUpMode, "all", "one-at-a-time")
	c.oneOf("defaultProjectTrust", s.DefaultProjectTrust, "ask", "always", "never")
	c.count("compaction.reserveTokens", &s.Compaction.ReserveTokens)
	c.count("compaction.keepRecentTokens", &s.Compaction.KeepRecentTokens)
	c.count("compaction.maxContextTokens", &s.Compaction.MaxContextTokens)
	c.count("retry.maxRetries", &s.Retry.MaxRetries)
	c.count("retry.baseDelayMs", &s.Retry.BaseDelayMs)
	c.count("retry.maxAgentDelayMs", &s.Retry.MaxAgentDelayMs)
	c.count("retry.provider.maxRetryDelayMs", &s.Retry.Provider.MaxRetryDelayMs)
	for _, model := range slices.Sorted(maps.Keys(s.ModelThinkingLevels)) {
		c.oneOf("modelThinkingLevels."+model, s.ModelThinkingLevels[model], loop.ThinkingLevels()...)
	}
	for _, level := range slices.Sorted(maps.Keys(s.ThinkingBudgets)) {
		c.count("thinkingBudgets."+level, new(s.ThinkingBudgets[level]))
	}
	for _, model := range slices.Sorted(maps.Keys(l.Compaction.ModelOverrides)) {
		override := l.Compaction.ModelOverrides[model]
		c.count("compaction.modelOverrides."+model+".reserveTokens", override.ReserveTokens)
		c.count("compaction.modelOverrides."+model+".keepRecentTokens", override.KeepRecentTokens)
		c.count("compaction.modelOverrides."+model+".maxContextTokens", override.MaxContextTokens)
	}
	if s.CommandWaitSeconds < 0 || s.CommandWaitSeconds > maxCount/1000 {
		c.fail("commandWaitSeconds", "a number from 0 to 10^9", s.CommandWaitSeconds)
	}
	if !validTimeout(l.HTTPIdleTimeoutMs) {
		c.fail("httpIdleTimeoutMs", `a number from 0 to 10^12, or "disabled"`, l.HTTPIdleTimeoutMs)
	}
	if !validProxy(s.HTTPProxy) {
		// The error does not quote the address, which may hold a password.
		c.err = cmp.Or(c.err, fmt.Errorf("%s: httpProxy: expected a URL such as http://proxy:3128", path))
	}
	return c.err
}

// validProxy reports whether address can be used as a proxy. Given an address that it cannot parse,
// net/http would silently connect without one.
func validProxy(address string) bool {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	return err == nil && slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme)
}

func validTimeout(value any) bool {
	if ms, ok := value.(float64); ok {
		return ms >= 0 && ms <= maxCount
	}
	return value == nil || value == "disabled"
}
