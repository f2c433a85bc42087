package transcript

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"tau/internal/text/ansi"
)

const previewWidth = 90

// newlines makes every line end LF. A lone CR redraws a line in a terminal;
// here each version gets its own, so that none is hidden.
func newlines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func plain(text string) string { return ansi.Strip(newlines(text)) }

// oneLine returns the start of text, which must be redacted already.
func oneLine(text string, width int) string {
	text = plain(text[:min(len(text), 64*width)])
	return strings.Clone(ansi.Truncate(strings.Join(strings.Fields(text), " "), width))
}

func countLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
}

func modelName(provider, model string) string {
	return strings.TrimPrefix(provider+"/"+model, "/")
}

func commas(n int) string {
	text := strconv.Itoa(n)
	if n < 1000 {
		return text
	}
	return commas(n/1000) + "," + text[len(text)-3:]
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return commas(n) + " " + many
}

// amount rounds a large number of tokens.
func amount(n int) string {
	switch {
	case n < 10_000:
		return commas(n)
	case n < 999_500:
		return fmt.Sprintf("%.3gk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

func percent(part, whole int) string { return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole)) }

func dollars(cost float64) string {
	if 0 < cost && cost < 0.1 {
		return fmt.Sprintf("$%.4f", cost)
	}
	return fmt.Sprintf("$%.2f", cost)
}

func duration(d time.Duration) string {
	switch seconds := int(d.Seconds()); {
	case seconds < 60:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case seconds < 3600:
		return fmt.Sprintf("%dm %ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh %dm", seconds/3600, seconds/60%60)
	}
}

const (
	dateLayout  = "2 Jan 2006, 15:04 UTC"
	clockLayout = "15:04 UTC"
)

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
