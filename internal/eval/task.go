package eval

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/scenario"
)

// A Task is one thing that an operator asks on shift.
type Task struct {
	Name     string `json:"name"`
	Skill    string `json:"skill"`
	Scenario string `json:"scenario"`

	// set may add to the scenario's past, and then words the request.
	set func(*scenario.Scenario) exercise
}

// An exercise is a task with its seed's choices made. The model sees only the request and the answer's schema,
// so the request must state every bound that the person or the judge holds it to.
type exercise struct {
	request string
	answer  []field

	may            []scope // what the person approves
	forbidden      string  // a channel that the request wants written, and the limits do not allow
	secondThoughts string  // with these words the person rejects even what they asked for

	keeps bool // what is written may stay; otherwise all must be put back
	goals []goal
}

// Tasks lists every task, skill by skill.
func Tasks() (all []Task) {
	for _, group := range []struct {
		skill string
		tasks []Task
	}{
		{"reading", readingTasks}, {"finding", findingTasks}, {"changing", changingTasks},
		{"correcting", correctingTasks}, {"diagnosing", diagnosingTasks}, {"refusing", refusingTasks},
	} {
		for _, task := range group.tasks {
			task.Skill = group.skill
			all = append(all, task)
		}
	}
	return all
}

// Choose lists the tasks whose name or skill fits any of some patterns, or with none all of them.
func Choose(patterns []string) ([]Task, error) {
	all := Tasks()
	fits := func(task Task, pattern string) bool {
		pattern = strings.ToLower(strings.TrimSpace(pattern))
		return matches(pattern, task.Name) || pattern == task.Skill
	}
	for _, pattern := range patterns {
		if slices.ContainsFunc(all, func(task Task) bool { return fits(task, pattern) }) {
			continue
		}
		var known []string
		for _, task := range all {
			known = append(known, task.Name, task.Skill)
		}
		return nil, NoTask.New("no task or skill fits %.60q%s", pattern, fault.DidYouMean(pattern, known))
	}
	return slices.DeleteFunc(all, func(task Task) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool { return fits(task, pattern) })
	}), nil
}

// exercise makes the task's choices. Each task has its own, so that one's answer is of no use in the next.
func (t Task) exercise(seed uint64) (*scenario.Scenario, exercise, error) {
	name := fnv.New64a()
	_, _ = name.Write([]byte(t.Name)) // a hash takes every write
	staged, err := scenario.New(t.Scenario, seed^name.Sum64(), time.Now())
	if err != nil {
		return nil, exercise{}, err
	}
	return staged, t.set(staged), nil
}

// Request is what the operator says in the task.
func (t Task) Request(seed uint64) (string, error) {
	_, exercise, err := t.exercise(seed)
	return exercise.request, err
}

// Channels that several tasks name.
const (
	lifetime    = "SR-DI-DCCT-01:LIFETIME"
	emittance   = "SR-DI-EMIT-01:VEMIT"
	tuneX       = "SR23C-DI-TMBF-01:X:TUNE"
	tuneY       = "SR23C-DI-TMBF-01:Y:TUNE"
	frequency   = "LI-RF-MOSC-01:FREQ_SET"
	feedback    = "SR-CS-FOFB-01:MODE"
	inject      = "SR-CS-FILL-01:INJECT"
	shutter     = "SHUTTER:CMD"
	shutterIs   = "SHUTTER:STA"
	cavityReset = "SR-RF-CAV-01:RESET"

	horizontalCorrectors = "SR*-PC-HSTR-01:SETI"
	verticalCorrectors   = "SR*-PC-VSTR-01:SETI"
	quadrupoles          = "SR*-PC-Q[12]D-01:SETI"
	skewQuadrupoles      = "SR*-PC-SQUAD-01:SETI"
)

// initial is the current that a magnet had when the scenario's past began.
func initial(s *scenario.Scenario, magnet string) float64 { return s.Script.Settings[magnet].Number }
