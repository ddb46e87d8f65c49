package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/sandbox"
	"tandem/internal/security"
)

// models asks each for one word, since nothing less shows that its key, its name and its credit are good.
func (x *examination) models(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(x.Config.Models)) {
		began := time.Now()
		_, err := x.Loop.Model(name)
		if err == nil {
			_, err = x.Aside(ctx, agent.Aside{Purpose: "doctor: does " + name + " answer?", Model: name, Question: "Reply with one word: ready."}, app.Start{Project: x.project})
		}
		if f := fault.From(err); f != nil && f.Kind == fault.Refused {
			x.warn(f.Hint, "%s was not tried: %s", name, f.Message)
		} else if !x.failed(name, err) {
			x.pass("%s answered in %.1f s", name, time.Since(began).Seconds())
		}
	}
	if len(x.Config.Models) > 1 && x.Config.Model == "" {
		x.warn(`Put model = "NAME" at the top of tandem.toml.`, "none of the models is the default, so Tandem starts with fixed phrases")
	}
	x.otherwise("none is configured, so Tandem understands fixed phrases")
}

func (x *examination) services(ctx context.Context) {
	c := x.Config
	addresses := map[string]string{"archiver.url": c.Archiver.URL, "logbook.url": c.Logbook.URL}
	for _, name := range slices.Sorted(maps.Keys(c.Logs)) {
		log := c.Logs[name]
		if addresses["logs."+name+".url"] = log.URL; log.Path == "" {
			continue
		}
		if files, _ := filepath.Glob(c.Path(log.Path)); len(files) == 0 {
			x.fail("Correct logs."+name+".path in tandem.toml.", "no file matches %s", log.Path)
		}
	}
	client := http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for _, key := range slices.Sorted(maps.Keys(addresses)) {
		if addresses[key] == "" {
			continue
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, addresses[key], nil)
		var response *http.Response
		if err == nil {
			response, err = client.Do(request)
		}
		if err == nil {
			if response.Body.Close(); response.StatusCode >= http.StatusInternalServerError {
				err = errors.New(response.Status)
			}
		} else if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err // without the URL, which may hold a password
		}
		if err != nil {
			x.fail("Correct "+key+" in tandem.toml, or start that service.", "%s does not answer: %s", key, err)
		} else {
			x.pass("a server answers at %s", key)
		}
	}
	x.otherwise("no archiver or logbook is configured, and no log file is missing")
}

func (x *examination) sandbox(ctx context.Context) {
	if x.Config.Policy.Execute == config.Deny {
		x.pass("not needed, since the policy denies code")
		return
	}
	found := security.Sandbox(ctx, x.Config, x.Python)
	if x.found = append(x.found, found...); found[0].Verdict == security.Fail {
		return
	}
	health, err := x.Modules.CheckEnv(ctx)
	x.failed("Python", err)
	for _, broken := range health.Broken {
		x.fail("`tandem env repair` rebuilds the environment.", "%s", broken)
	}
	for _, file := range slices.Sorted(maps.Keys(health.Missing)) {
		x.fail("`tandem env repair` proposes the packages.", "%s cannot import %s", file, block.Some(health.Missing[file], ", "))
	}
	for _, file := range slices.Sorted(maps.Keys(health.Invalid)) {
		x.fail("Correct the file.", "%s: %s", file, health.Invalid[file])
	}
}

// programs looks for each without starting it. One that the config does not ask for may well be missing.
func (x *examination) programs(context.Context) {
	c, usual := x.Config, config.Default()
	type program struct {
		name, serves string
		asked        bool
	}
	all := []program{{c.Jobs.XTB, "jobs.xtb", c.Jobs.XTB != usual.Jobs.XTB}, {c.Env.UV, "env.uv", c.Env.UV != usual.Env.UV},
		{"git", "the coding agent", cmp.Or(c.Code.Repo, c.Code.Test) != ""}, {"gh", "pull requests", false}}
	if c.Control.System == "doocs" {
		all = append(all, program{c.Control.DOOCSPython, "control.doocs_python", true})
	}
	if len(c.Phoebus.Command) > 0 {
		all = append(all, program{c.Phoebus.Command[0], "phoebus.command", true})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Displays)) {
		d := c.Displays[name]
		if len(d.Command) > 0 {
			all = append(all, program{d.Command[0], "displays." + name, true})
		} else if d.Program == "pydm" {
			all = append(all, program{c.PyDM.Command[0], "displays." + name, true})
		}
		if _, err := os.Stat(c.Path(d.File)); err != nil && d.File != "" && !d.IsWeb() {
			x.fail("Correct displays."+name+".file in tandem.toml.", "there is no display file %s", d.File)
		}
	}
	var present, absent []string
	for _, p := range all {
		if _, err := sandbox.Find(p.name, c.Dir); err == nil {
			present = append(present, filepath.Base(p.name))
		} else if p.asked {
			x.fail(sandbox.NotStarted.Hint, "%s, which %s needs, cannot be found", p.name, p.serves)
		} else {
			absent = append(absent, p.name)
		}
	}
	x.pass("found: %s; optional and not installed: %s", cmp.Or(strings.Join(present, ", "), "none"), cmp.Or(strings.Join(absent, ", "), "none"))
}
