package plan

// Title names a plan in a list: by its description, or else by its actions.
func (p Plan) Title() string {
	if p.Description != "" {
		return p.Description
	}
	return some(cells(p.Actions, Action.describe), "; ")
}
