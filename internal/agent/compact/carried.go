package compact

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// A summary ends with two things that tau adds itself and carries from each summary to the next, since a
// model would drop them: the files that were touched, and the user's own messages.

const (
	promptsHeading = "\n\nThe user's own messages so far, oldest first:"
	// Each message states its length, so that it can hold any text and still be read back at the next compaction.
	promptStart = "\n<user-message bytes=\""
	promptEnd   = "\n</user-message>"

	maxPromptBytes = 32 << 10 // of all the messages in one summary
	minPromptShare = 256      // a message is left out rather than clipped to less
)

// PromptBytes returns how many bytes of a summary may go to the user's messages: at most an eighth of the room for messages.
func (w *Window) PromptBytes() int {
	const leastRoom = 2048 // with less, the latest turn needs all of it
	if w.Room() < leastRoom {
		return 0
	}
	return min(maxPromptBytes, w.Room()/2)
}

// SummarizeContext is [Summarize] for a compaction. Models drop rules when they summarize, so the
// summary ends with the user's own messages, word for word, including those of the earlier summary.
// They take at most promptBytes; see [Window.PromptBytes].
func SummarizeContext(
	ctx context.Context, ask Ask, model *loop.Model, messages []*loop.Message, instructions string, promptBytes int,
) (Summary, error) {
	var prompts []string
	if len(messages) > 0 && messages[0].Role == loop.RoleCompactionSummary {
		messages = slices.Clone(messages)
		messages[0] = new(*messages[0])
		messages[0].Summary, prompts = cutPrompts(messages[0].Summary)
	}
	summary, err := Summarize(ctx, ask, model, messages, instructions)
	if err != nil {
		messages = messages[:summary.Covered]
	}
	for _, m := range messages {
		if m.Role == loop.RoleUser && strings.TrimSpace(m.Text()) != "" {
			prompts = append(prompts, m.Text())
		}
	}
	if model.ContextWindow > 0 { // which is smaller than the configured one after an overflow
		promptBytes = min(promptBytes, model.ContextWindow/4)
	}
	// The model must not be able to pass off its own words as the user's.
	summary.Text = strings.ReplaceAll(summary.Text, promptsHeading, "") + writePrompts(fitPrompts(prompts, promptBytes))
	return summary, err
}

// fitPrompts shortens prompts to about size bytes. Rules tend to be short and pasted material long, so the longest
// are clipped first. If there are too many for that, the first one and the newest are kept.
func fitPrompts(prompts []string, size int) []string {
	const tagBytes = 48
	if size == 0 {
		return nil
	}
	total := func(share int) (bytes int) {
		for _, prompt := range prompts {
			bytes += min(len(prompt), share) + tagBytes
		}
		return bytes
	}
	kept := 1
	for excess := total(minPromptShare) - size; excess > 0 && kept < len(prompts); kept++ {
		excess -= min(len(prompts[kept]), minPromptShare) + tagBytes
	}
	if kept > 1 {
		prompts = slices.Delete(prompts, 1, kept)
	}
	share := sort.Search(size, func(share int) bool { return total(share+1) > size })
	for i, prompt := range prompts {
		prompts[i] = format.ClipMiddle(prompt, max(share, minPromptShare))
	}
	return prompts
}

func writePrompts(prompts []string) string {
	if len(prompts) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(promptsHeading)
	for _, prompt := range prompts {
		fmt.Fprintf(&text, "%s%d\">\n%s%s", promptStart, len(prompt), prompt, promptEnd)
	}
	return text.String()
}

// cutPrompts takes the user's messages off the end of a summary. If they cannot be read, it leaves the summary whole.
func cutPrompts(summary string) (rest string, prompts []string) {
	rest, section, _ := strings.Cut(summary, promptsHeading)
	for section != "" {
		length, after, _ := strings.Cut(strings.TrimPrefix(section, promptStart), "\">\n")
		n, err := strconv.Atoi(length)
		if err != nil || n < 0 || n > len(after) || !strings.HasPrefix(after[n:], promptEnd) {
			return summary, nil
		}
		prompts = append(prompts, after[:n])
		section = after[n+len(promptEnd):]
	}
	return rest, prompts
}

// Files lists the files that summarized messages touched. A model forgets
// paths, so the lists are added to its summary and carried from one to the next.
type Files struct {
	Read     []string `json:"readFiles"` // and not modified
	Modified []string `json:"modifiedFiles"`
}

const (
	readHeading     = "\n\nFiles read:\n"
	modifiedHeading = "\n\nFiles modified:\n"
	maxFiles        = 200 // of each kind, the latest
)

// add adds the files that messages touch, and keeps as many as fit in size bytes.
func (f *Files) add(messages []*loop.Message, size int) {
	for _, m := range messages {
		for _, block := range m.Content {
			path := rawjson.StringAt(block.Arguments, "path")
			switch {
			case path == "":
			case block.Name == "read":
				f.Read = append(f.Read, path)
			case block.Name == "edit", block.Name == "write":
				f.Modified = append(f.Modified, path)
			}
		}
	}
	seen := map[string]bool{}
	f.Modified = latestUnseen(f.Modified, seen, size*2/3)
	f.Read = latestUnseen(f.Read, seen, size-len(strings.Join(f.Modified, "\n")))
}

// latestUnseen returns the most recent paths that are not in seen and fit in size bytes, sorted.
func latestUnseen(paths []string, seen map[string]bool, size int) []string {
	latest := []string{}
	for _, path := range slices.Backward(paths) {
		if !seen[path] && len(latest) < maxFiles && len(path) < size {
			latest = append(latest, path)
			size -= len(path) + len("\n")
		}
		seen[path] = true
	}
	slices.Sort(latest)
	return latest
}

// String returns the lists as they stand at the end of a summary.
func (f Files) String() (text string) {
	if len(f.Read) > 0 {
		text = readHeading + strings.Join(f.Read, "\n")
	}
	if len(f.Modified) > 0 {
		text += modifiedHeading + strings.Join(f.Modified, "\n")
	}
	return text
}

// cutFrom takes the lists off the end of summary, and returns the rest.
func (f *Files) cutFrom(summary string) string {
	summary, f.Modified = cutList(summary, modifiedHeading)
	summary, f.Read = cutList(summary, readHeading)
	return summary
}

func cutList(text, heading string) (rest string, items []string) {
	i := strings.LastIndex(text, heading)
	if i < 0 || strings.Contains(text[i+len(heading):], "\n\n") {
		return text, nil
	}
	return text[:i], strings.Split(text[i+len(heading):], "\n")
}
