package main

import (
	"fmt"
	"slices"
	"strings"
)

// manPage makes a section of each paragraph that has a title, and keeps its layout.
func (p program) manPage() string {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n.", "\n\\&.").Replace
	var page, description, sections strings.Builder
	fmt.Fprintf(&page, ".TH %s 1\n.SH NAME\n%s \\- %s\n", strings.ToUpper(p.name), escape(p.name), escape(p.purpose))
	for paragraph := range strings.SplitSeq(strings.TrimRight(p.help, "\n"), "\n\n") {
		title, body, _ := strings.Cut(paragraph, "\n")
		if usage, ok := strings.CutPrefix(paragraph, "Usage: "); ok {
			fmt.Fprintf(&page, ".SH SYNOPSIS\n%s\n", escape(usage))
		} else if codes, ok := strings.CutPrefix(paragraph, "Exit status: "); ok {
			fmt.Fprintf(&sections, ".SH EXIT STATUS\n%s\n", escape(codes))
		} else if strings.HasSuffix(title, ":") {
			title, remark, _ := strings.Cut(strings.TrimSuffix(title, ":"), " (")
			fmt.Fprintf(&sections, ".SH %s\n", strings.ToUpper(title))
			if remark != "" {
				fmt.Fprintf(&sections, "%s.\n.PP\n", escape(strings.TrimSuffix(remark, ")")))
			}
			fmt.Fprintf(&sections, ".nf\n%s\n.fi\n", escape(body))
		} else if strings.HasPrefix(title, " ") {
			fmt.Fprintf(&sections, ".PP\n.nf\n%s\n.fi\n", escape(paragraph))
		} else {
			fmt.Fprintf(&description, ".PP\n%s\n", escape(paragraph))
		}
	}
	others := slices.DeleteFunc([]string{"tau", "tau-session", "tau-export"}, func(name string) bool { return name == p.name })
	fmt.Fprintf(&page, ".SH DESCRIPTION\n%s%s.SH SEE ALSO\n.BR %s (1),\n.BR %s (1)\n",
		strings.TrimPrefix(description.String(), ".PP\n"), &sections, escape(others[0]), escape(others[1]))
	return page.String()
}
