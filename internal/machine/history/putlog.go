package history

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"tandem/internal/block"
)

// A Put is a write that an IOC logged with caPutLog. Its values are spelt as in the log, text in quotes.
// User and Host are what the client called itself.
type Put struct {
	Channel string `json:"channel"` // a record, or a field other than VAL
	User    string `json:"user"`
	Host    string `json:"host"`
	New     string `json:"new"`
	Old     string `json:"old"`
}

// putEntry reads a line in either of caPutLog's formats. Both may follow the words of a log server,
// and the IOC's own prefix, which no space need end.
func (f *logFile) putEntry(line string) (e Entry, isPut bool, err error) {
	var logged loggedPut
	if strings.Contains(line, `"pv"`) {
		logged, isPut = jsonPut(line)
	}
	if !isPut && strings.Contains(line, " new=") {
		logged, isPut = textPut(line)
	}
	if !isPut {
		return e, false, nil
	}
	e.Time, logged.head, err = f.takePutTime(logged.head)
	if s, ok := stampIn(logged.head); ok { // when the log server got the line
		if e.Time.IsZero() && err == nil {
			e.Time, err = f.timeOf(s, logged.head)
		}
		logged.head = logged.head[:s.start] + logged.head[s.end:]
	}
	e.Message, e.Put = logged.sentence(), logged.clipped()
	return e, true, err
}

type loggedPut struct {
	Put
	head string // what stands before the writer: it ends with the time of the put
	rest string // such as the range of a burst, as key=value
}

func (p loggedPut) sentence() string {
	who := strings.Trim(p.User+"@"+p.Host, "@")
	text := cmp.Or(who, "an unnamed client") + " wrote " + p.Channel + " = " + p.New + " (was " + p.Old + ")" + p.rest
	if origin := strings.Join(strings.Fields(p.head), " "); origin != "" {
		text += ", logged by " + origin
	}
	return plain(text)
}

func (p loggedPut) clipped() *Put {
	clip := func(text string) string { return strings.Clone(block.Clip(text, longestMessage/4)) }
	record := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(p.Channel, ".VAL$"), ".$"), ".VAL")
	return &Put{Channel: clip(record), User: clip(p.User), Host: clip(p.Host), New: clip(p.New), Old: clip(p.Old)}
}

var (
	// putChange matches what follows " new=". Text is in quotes only since caPutLog 4.0.
	putChange = sync.OnceValue(func() *regexp.Regexp {
		const value = `("(?:[^"\\]|\\.)*"|.*?)`
		return regexp.MustCompile(`^` + value + ` old=` + value + `((?: min=\S+ max=\S+)?(?: burst=\d+)?)$`)
	})
	// putWriter splits what stands before the channel at the last time of day. A user's name may have spaces.
	putWriter = sync.OnceValue(func() *regexp.Regexp {
		const afterClock = `(?: (?:\d{4}|[+-]\d\d:?\d\d|[AP]M|UTC|GMT))*`
		return regexp.MustCompile(`^(.*\d:\d\d:\d\d\S*` + afterClock + `) (\S*) (.*)$`)
	})
)

// textPut reads "TIME HOST USER CHANNEL new=VALUE old=VALUE", which a burst follows with its range.
func textPut(line string) (p loggedPut, ok bool) {
	before, after, _ := strings.Cut(line, " new=")
	space := strings.LastIndexByte(before, ' ')
	if space < 0 {
		return p, false
	}
	writer, change := putWriter().FindStringSubmatch(before[:space]), putChange().FindStringSubmatch(after)
	if writer == nil || change == nil || isProse(writer[2], writer[3]) {
		return p, false
	}
	put := Put{Channel: before[space+1:], Host: writer[2], User: writer[3], New: change[1], Old: change[2]}
	return loggedPut{Put: put, head: writer[1], rest: change[3]}, true
}

// isProse tells another program's "ERROR setting changed new=1 old=0" from a put, so that it keeps its level.
func isProse(host, user string) bool {
	return strings.Count(user, " ") > 2 || strings.HasSuffix(host, ":") || levelIn(host+" "+user) != ""
}

// jsonPut keeps the fields that it does not know, such as a site's metadata.
func jsonPut(line string) (p loggedPut, ok bool) {
	start := strings.Index(line, `{"date"`)
	if start < 0 {
		start = max(0, strings.IndexByte(line, '{'))
	}
	fields, _ := fieldsOf(line[start:])
	for _, key := range []string{"date", "time", "host", "user", "pv", "new", "old"} {
		if fields[key] == nil {
			return p, false
		}
	}
	take := func(key string) json.RawMessage {
		defer delete(fields, key)
		return fields[key]
	}
	p.Put = Put{Channel: textOf(take("pv")), User: textOf(take("user")), Host: textOf(take("host")), New: string(take("new")), Old: string(take("old"))}
	p.head = line[:start] + " " + textOf(take("date")) + " " + textOf(take("time"))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		p.rest += " " + key + "=" + textOf(fields[key])
	}
	return p, true
}

// takePutTime takes the time off the end of head. It is zero if a site has chosen a format that cannot be read.
func (f *logFile) takePutTime(head string) (at time.Time, rest string, err error) {
	const usual, longest = "02-Jan-06 15:04:05", 48
	if start := len(head) - len(usual) - len(fractionEnding(head)); start >= 0 {
		if at, err := time.ParseInLocation(usual, head[start:], f.modified.Location()); err == nil {
			return at, head[:start], nil
		}
	}
	for start := max(0, len(head)-longest); start < len(head); start++ {
		text := head[start:]
		beginsWord, beginsYear := start == 0 || head[start-1] == ' ', strings.HasPrefix(text, "20")
		if !beginsWord && !beginsYear {
			continue
		}
		if s, ok := findStamp(text, alone()); ok {
			at, err = f.timeOf(s, text)
			return at, head[:start], err
		}
	}
	return at, head, nil
}

// fractionEnding is the ".123" of a text that ends so.
func fractionEnding(text string) string {
	if whole := strings.TrimRight(text, "0123456789"); strings.HasSuffix(whole, ".") {
		return text[len(whole)-1:]
	}
	return ""
}
