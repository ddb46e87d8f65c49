package envelope

// Groups joins channels that ever move together, directly or through a third. Its zero value has none.
type Groups struct {
	leader map[string]string
}

// Join puts channels, and all that they have moved with, into one group.
func (g *Groups) Join(ids ...string) {
	if len(ids) < 2 {
		return
	}
	if g.leader == nil {
		g.leader = map[string]string{}
	}
	first := g.find(ids[0])
	for _, id := range ids[1:] {
		if other := g.find(id); other != first {
			g.leader[other] = first
		}
	}
}

func (g *Groups) find(id string) string {
	next, follows := g.leader[id]
	if !follows {
		return id
	}
	g.leader[id] = g.find(next)
	return g.leader[id]
}

// Numbers gives each channel the number of its group. Groups count from 1, in the order of their first members in ids.
func (g *Groups) Numbers(ids []string) map[string]int {
	byLeader, numbers := map[string]int{}, make(map[string]int, len(ids))
	for _, id := range ids {
		leader := g.find(id)
		if byLeader[leader] == 0 {
			byLeader[leader] = len(byLeader) + 1
		}
		numbers[id] = byLeader[leader]
	}
	return numbers
}

// Gather sorts items into their groups. It keeps the order of the items, and of the groups' first members.
func Gather[T any](items []T, group func(T) int) (groups [][]T) {
	places := map[int]int{}
	for _, item := range items {
		place, seen := places[group(item)]
		if !seen {
			place = len(groups)
			places[group(item)] = place
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}
