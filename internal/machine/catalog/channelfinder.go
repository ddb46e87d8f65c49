package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A scroll is one page of ChannelFinder's channels. Its id is the last one's name.
type scroll struct {
	ID       string
	Channels []struct {
		Name       string
		Properties []struct{ Name, Value string }
	}
}

// readChannelFinder follows the scroll to its empty last page. The source's query filters the channels.
func readChannelFinder(ctx context.Context, source string) (entries []Entry, err error) {
	_, address, _ := strings.Cut(source, "+")
	base, err := url.Parse(address)
	if err != nil || base.Host == "" {
		return nil, BadSource.New("a ChannelFinder source is written channelfinder+http://HOST:PORT/ChannelFinder")
	}
	root, _, _ := strings.Cut(strings.TrimRight(base.Path, "/"), "/resources")
	if root == "" {
		root = "/ChannelFinder"
	}
	base.Path, base.RawPath = root+"/resources/scroll", ""
	keys, seen := keyring{}, map[string]bool{}
	for at := *base; len(entries) <= mostChannels; {
		page, err := getScroll(ctx, at.String())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", base.Host, err)
		}
		for _, c := range page.Channels {
			properties := map[string]any{}
			for _, p := range c.Properties {
				properties[p.Name] = p.Value
			}
			e := keys.details(properties, layout{})
			e.Channel = c.Name
			entries = append(entries, e)
		}
		if page.ID == "" || len(page.Channels) == 0 {
			break
		}
		last := page.Channels[len(page.Channels)-1].Name
		if seen[last] {
			return nil, fmt.Errorf("%s sends the same page again", base.Host)
		}
		seen[last] = true
		at.Path, at.RawPath = base.Path+"/"+page.ID, base.EscapedPath()+"/"+url.PathEscape(page.ID)
	}
	return entries, nil
}

func getScroll(ctx context.Context, address string) (page scroll, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return page, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return page, errors.Unwrap(err) // without the address, which may hold a password
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return page, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, largestFileMB<<20)).Decode(&page); err != nil {
		return page, fmt.Errorf("the answer is not a page of channels: %w", err)
	}
	if page.Channels == nil {
		return page, errors.New("the answer is not a page of channels")
	}
	return page, nil
}
