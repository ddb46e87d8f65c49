package security

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"deps.dev/util/semver"
	"golang.org/x/sync/errgroup"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/python"
	"tandem/internal/python/env"
)

const (
	mostRecordBytes = 64 << 20
	queriesAtOnce   = 8
)

// NoAdvisories is the fault of a scan that could not look. It never passes for a clean one.
var NoAdvisories = fault.Define("security.no_advisories", fault.Failed, "Without a network, download OSV's PyPI all.zip elsewhere, and give its path as --database or env.osv.")

// A Vulnerability is one advisory against one installed package.
type Vulnerability = python.Vulnerability

// An advisory is the part of an OSV record that a scan needs.
type advisory struct {
	ID, Summary, Details, Withdrawn string
	Aliases                         []string
	Affected                        []affected
}

type affected struct {
	Package  struct{ Ecosystem, Name string }
	Versions []string
	Ranges   []struct {
		Type   string
		Events []map[string]string
	}
}

// covers evaluates a version as OSV's schema lays down: by the list, and by each range's events in order.
func (a affected) covers(version string) bool {
	compare := semver.PyPI.Compare
	is := slices.Contains(a.Versions, version)
	for _, span := range a.Ranges {
		if span.Type != "ECOSYSTEM" {
			continue
		}
		at := func(event map[string]string) string {
			return cmp.Or(event["introduced"], event["fixed"], event["last_affected"])
		}
		events, within := slices.Clone(span.Events), false
		slices.SortStableFunc(events, func(a, b map[string]string) int { return compare(at(a), at(b)) })
		for _, event := range events {
			switch order := compare(version, at(event)); {
			case event["introduced"] == "0" || event["introduced"] != "" && order >= 0:
				within = true
			case event["fixed"] != "" && order >= 0, event["last_affected"] != "" && order > 0:
				within = false
			}
		}
		is = is || within
	}
	return is
}

// fix is the first later version that the record calls fixed and does not cover, or "". Real records have ranges that overlap.
func (a affected) fix(version string) (first string) {
	for _, span := range a.Ranges {
		for _, event := range span.Events {
			if fixed := event["fixed"]; span.Type == "ECOSYSTEM" && fixed != "" && semver.PyPI.Compare(fixed, version) > 0 && !a.covers(fixed) &&
				(first == "" || semver.PyPI.Compare(fixed, first) < 0) {
				first = fixed
			}
		}
	}
	return first
}

// Scan looks packages up, by their versions, in the service or the downloaded database that source names.
func Scan(ctx context.Context, c *config.Config, source string, versions map[string]string) ([]Vulnerability, error) {
	found, online := []Vulnerability{}, isService(source)
	var noting sync.Mutex
	note := func(record advisory, only string) {
		noting.Lock()
		defer noting.Unlock()
		for _, entry := range record.Affected {
			name := env.Normal(entry.Package.Name)
			version, _, _ := strings.Cut(versions[name], "+") // a local build, such as 2.0.1+cpu, has its release's faults
			if version == "" || entry.Package.Ecosystem != "PyPI" || record.Withdrawn != "" || online && name != only || !entry.covers(version) {
				continue
			}
			same := func(v Vulnerability) bool {
				return v.Package == name && (v.ID == record.ID || slices.Contains(record.Aliases, v.ID) || slices.Contains(v.Aliases, record.ID))
			}
			if summary, _, _ := strings.Cut(cmp.Or(record.Summary, record.Details), "\n"); !slices.ContainsFunc(found, same) {
				found = append(found, Vulnerability{Package: name, Version: versions[name], ID: record.ID, Aliases: record.Aliases,
					Summary: block.Clip(summary, 200), Fixed: entry.fix(version)})
			}
		}
	}
	var err error
	if online {
		queries, ctx := errgroup.WithContext(ctx)
		queries.SetLimit(queriesAtOnce)
		for name, version := range versions {
			queries.Go(func() error { return query(ctx, source, name, version, func(record advisory) { note(record, name) }) })
		}
		err = queries.Wait()
	} else {
		err = readDatabase(ctx, c.Path(source), func(record advisory) { note(record, "") })
	}
	if err != nil {
		return nil, NoAdvisories.New("nothing is known, since %s could not be read: %s", fault.Redact(source), err)
	}
	slices.SortFunc(found, func(a, b Vulnerability) int {
		return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.ID, b.ID))
	})
	return found, nil
}

func readDatabase(ctx context.Context, path string, see func(advisory)) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	relevant := false
	for _, file := range archive.File {
		if !strings.HasSuffix(file.Name, ".json") {
			continue
		}
		var record advisory
		content, err := file.Open()
		if err == nil {
			err = errors.Join(json.NewDecoder(io.LimitReader(content, mostRecordBytes)).Decode(&record), content.Close(), ctx.Err())
		}
		if err != nil {
			return errors.New(file.Name + ": " + err.Error())
		}
		relevant = relevant || slices.ContainsFunc(record.Affected, func(a affected) bool { return a.Package.Ecosystem == "PyPI" })
		see(record)
	}
	if !relevant {
		return errors.New("it holds no advisory for PyPI")
	}
	return nil
}

func query(ctx context.Context, service, name, version string, see func(advisory)) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	question := map[string]any{"package": map[string]string{"name": name, "ecosystem": "PyPI"}, "version": version}
	for {
		body, _ := json.Marshal(question) // it holds only strings
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(service, "/")+"/v1/query", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		var page struct {
			Vulns []advisory
			Next  string `json:"next_page_token"`
		}
		err = errors.Join(json.NewDecoder(io.LimitReader(response.Body, mostRecordBytes)).Decode(&page), response.Body.Close())
		if response.StatusCode != http.StatusOK {
			err = errors.New("it answered " + response.Status)
		}
		for _, record := range page.Vulns {
			see(record)
		}
		if question["page_token"] = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}

// Upgrades gives, for each package that has a fix, the requirement that leaves its known faults behind.
func Upgrades(found []Vulnerability) (requirements []string) {
	least := map[string]string{}
	for _, v := range found {
		if v.Fixed != "" && (least[v.Package] == "" || semver.PyPI.Compare(v.Fixed, least[v.Package]) > 0) {
			least[v.Package] = v.Fixed
		}
	}
	for _, name := range slices.Sorted(maps.Keys(least)) {
		requirements = append(requirements, name+">="+least[name])
	}
	return requirements
}
