package config

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// validate returns the first fault, and puts the words that may take any letter case in lower case.
func (c *Config) validate() error {
	faults := []error{
		oneOf("control.system", &c.Control.System, "sim", "epics", "tango", "doocs"),
		c.Policy.validate(),
		c.validateFacility(),
		c.validateDisplays(),
		c.Server.Validate(),
		c.Console.validate(),
		positive("control.timeout", c.Control.Timeout.Seconds()),
		notNegative("control.baseline_every", new(c.Control.BaselineEvery.Seconds())),
		positive("approval.timeout", c.Approval.Timeout.Seconds()),
		positive("agent.max_iterations", c.Agent.MaxIterations),
		positive("agent.idle_timeout", c.Agent.IdleTimeout.Seconds()),
		positive("agent.parallel", c.Agent.Parallel),
		positive("agent.repeat_limit", c.Agent.RepeatLimit),
		positive("agent.error_limit", c.Agent.ErrorLimit),
		notNegative("agent.retries", &c.Agent.Retries),
		c.Sandbox.validate(),
		c.validateCode(),
		c.Jobs.validate(),
		c.Errors.validate(),
		positive("store.lease", c.Store.Lease.Truncate(time.Millisecond).Seconds()),
		c.Budget.Validate("budget"),
		c.validateModels(),
	}
	if err := userfile.Charset(c.Control.Charset).Validate(); err != nil {
		faults = append(faults, fmt.Errorf("control.charset: %w", err))
	}
	if c.Policy.Write == Allow && c.Control.System != "sim" {
		faults = append(faults, fmt.Errorf(`policy.write cannot be "allow" on %s: a person approves every write to a real machine`, c.Control.System))
	}
	for name, agent := range c.Agents {
		faults = append(faults, c.knownModel("agents."+name+".model", agent.Model))
	}
	for name, allowance := range c.Budget.Projects {
		faults = append(faults, allowance.Validate("budget.projects."+name))
		for other := range c.Budget.Projects {
			if name < other && strings.EqualFold(name, other) {
				faults = append(faults, fmt.Errorf("budget.projects has both %s and %s, which are one project", name, other))
			}
		}
	}
	for name, allowance := range c.Budget.Agents {
		faults = append(faults, allowance.Validate("budget.agents."+name))
	}
	return cmp.Or(faults...)
}

func (p *Policy) validate() error {
	stance := func(key string, s *Stance) error { return oneOf("policy."+key, s, "allow", "ask", "deny") }
	return cmp.Or(stance("write", &p.Write), stance("execute", &p.Execute), stance("job", &p.Job), stance("install", &p.Install),
		stance("display", &p.Display), stance("logbook", &p.Logbook), stance("code", &p.Code))
}

// Validate reports a limit that is negative or not a number. Messages call the table key.
func (a Allowance) Validate(key string) error {
	return cmp.Or(notNegative(key+".daily_tokens", a.DailyTokens), notNegative(key+".thread_tokens", a.ThreadTokens),
		notNegative(key+".daily_usd", a.DailyUSD), notNegative(key+".thread_usd", a.ThreadUSD))
}

func oneOf[T ~string](key string, value *T, choices ...string) error {
	*value = T(strings.ToLower(string(*value)))
	if slices.Contains(choices, string(*value)) {
		return nil
	}
	return fmt.Errorf("%s is %q, but must be one of %s%s", key, *value, strings.Join(choices, ", "), fault.DidYouMean(string(*value), choices))
}

func positive[T int | float64](key string, value T) error {
	if value > 0 {
		return nil
	}
	return fmt.Errorf("%s must be more than 0", key)
}

func notNegative[T int | int64 | float64](key string, value *T) error {
	if value == nil || *value >= 0 && !math.IsInf(float64(*value), 0) {
		return nil
	}
	return fmt.Errorf("%s must be a finite number, 0 or more", key)
}

// webAddress accepts an http or https URL, or none.
func webAddress(key, address string) error {
	if u, err := url.Parse(address); address == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" {
		return nil
	}
	return fmt.Errorf("%s must be a URL that starts with http:// or https://", key)
}
