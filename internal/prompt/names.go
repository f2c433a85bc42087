package prompt

// SkillNames names the skills, whether or not they are listed as commands.
func (r *Resources) SkillNames() (names []string) {
	for _, s := range r.skills() {
		names = append(names, s.name)
	}
	return names
}
