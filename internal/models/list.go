package models

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"tau/internal/text/format"
	"tau/loop"
)

// List writes the table of --list-models: the available models whose provider,
// id and name hold every word of search. If none is available it is the error
// of [Registry.Default].
func (r *Registry) List(w io.Writer, search string) error {
	// To search for a local server by name is to choose it.
	firstWord, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(search), "/", " "), " ")
	if slices.Contains(LocalProviders(), firstWord) {
		_ = r.Choose(Choice{Provider: firstWord}) // it is built in
	}
	models := r.Available()
	if len(models) == 0 {
		return r.CheckKey(nil)
	}
	r.mu.Lock()
	problems := r.problemsLocked()
	r.mu.Unlock()
	for _, problem := range problems {
		r.config.Warn(problem.Error())
	}

	models = slices.DeleteFunc(models, func(m *loop.Model) bool { return !mentionsAll(m, search) })
	if len(models) == 0 {
		_, err := fmt.Fprintf(w, "No available model matches %q.\n", search)
		return err
	}
	slices.SortFunc(models, func(a, b *loop.Model) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.ID, b.ID))
	})
	yesNo := map[bool]string{true: "yes", false: "no"}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "provider\tmodel\tcontext\tmax-out\tthinking\timages")
	for _, m := range models {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", format.OneLine(m.Provider), format.OneLine(m.ID),
			tokenCount(m.ContextWindow), tokenCount(m.MaxTokens),
			yesNo[m.Reasoning], yesNo[slices.Contains(m.Input, "image")])
	}
	return table.Flush()
}

func mentionsAll(m *loop.Model, search string) bool {
	text := strings.ToLower(m.Provider + "/" + m.ID + " " + m.Name)
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func tokenCount(n int) string {
	scaled := func(unit float64) string { return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/unit), ".0") }
	switch {
	case n >= 1e6:
		return scaled(1e6) + "M"
	case n >= 1e3:
		return scaled(1e3) + "K"
	}
	return strconv.Itoa(n)
}
