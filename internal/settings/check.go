package settings

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"tau/loop"
)

// maxCount bounds every number, so that milliseconds fit a time.Duration.
const maxCount = 1_000_000_000_000

// check rejects values that have the right type but are out of range. It runs after each file is
// merged, so a bad value must have come from the file at path.
func check(path string, s *Settings, l *mergedFields) (first error) {
	expect := func(ok bool, field, want string, got any) {
		if !ok && first == nil {
			first = fmt.Errorf("%s: %s: expected %s, found %#v", path, field, want, got)
		}
	}
	oneOf := func(field, value string, allowed ...string) {
		expect(slices.Contains(allowed, value), field, "one of "+strings.Join(allowed, ", "), value)
	}
	count := func(field string, value int) {
		expect(0 <= value && value <= maxCount, field, "a number from 0 to 10^12", value)
	}
	tokenCounts := func(object string, c Compaction) {
		count(object+".reserveTokens", c.ReserveTokens)
		count(object+".keepRecentTokens", c.KeepRecentTokens)
		count(object+".maxContextTokens", c.MaxContextTokens)
	}
	oneOf("defaultThinkingLevel", cmp.Or(s.DefaultThinkingLevel, "off"), loop.ThinkingLevels()...)
	oneOf("sandbox", s.Sandbox, SandboxModes()...)
	oneOf("steeringMode", s.SteeringMode, "all", "one-at-a-time")
	oneOf("followUpMode", s.FollowUpMode, "all", "one-at-a-time")
	oneOf("defaultProjectTrust", s.DefaultProjectTrust, "ask", "always", "never")
	tokenCounts("compaction", s.Compaction)
	count("retry.maxRetries", s.Retry.MaxRetries)
	count("retry.baseDelayMs", s.Retry.BaseDelayMs)
	count("retry.maxAgentDelayMs", s.Retry.MaxAgentDelayMs)
	count("retry.provider.maxRetryDelayMs", s.Retry.Provider.MaxRetryDelayMs)
	for model, level := range s.ModelThinkingLevels {
		oneOf("modelThinkingLevels."+model, level, loop.ThinkingLevels()...)
	}
	for level, budget := range s.ThinkingBudgets {
		count("thinkingBudgets."+level, budget)
	}
	for model, override := range l.Compaction.ModelOverrides {
		tokenCounts("compaction.modelOverrides."+model, s.Compaction.with(override))
	}
	wait := s.CommandWaitSeconds
	expect(0 <= wait && wait <= maxCount/1000, "commandWaitSeconds", "a number from 0 to 10^9", wait)
	expect(validTimeout(l.HTTPIdleTimeoutMs), "httpIdleTimeoutMs", `a number from 0 to 10^12, or "disabled"`, l.HTTPIdleTimeoutMs)
	if first == nil && !validProxy(s.HTTPProxy) { // the error does not quote the address, which may hold a password
		return fmt.Errorf("%s: httpProxy: expected a URL such as http://proxy:3128", path)
	}
	return first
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
