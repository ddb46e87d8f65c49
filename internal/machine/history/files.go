package history

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tandem/internal/config"
)

// longestEntry is how much of a line, and of an entry of several lines, is searched.
const longestEntry = 256 << 10

func readFiles(ctx context.Context, log config.Log, s *sieve) error {
	paths := []string{log.Path}
	if _, err := os.Stat(log.Path); err != nil {
		if paths, _ = filepath.Glob(log.Path); paths == nil { // a malformed pattern matches nothing too
			return Unreadable.New("%w", err)
		}
		// Glob passes over a folder that it cannot list, whose entries would then seem never to have been logged.
		if _, err := doublestar.FilepathGlob(log.Path, doublestar.WithFailOnIOErrors()); errors.Is(err, fs.ErrPermission) {
			return Unreadable.New("not every folder of %s can be listed: %w", log.Path, err)
		}
	}
	read := 0
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && !info.Mode().IsRegular() { // a pipe could block for ever
			continue
		}
		if read++; err == nil {
			f := &logFile{path: path, modified: info.ModTime(), json: log.Type == "jsonl" || log.Type == "" && namedAsJSON(path)}
			err = f.read(ctx, s)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return Unreadable.New("%s: %w", path, err)
		}
	}
	if read == 0 {
		return Unreadable.New("%s is not a file; for those in a folder, end the path with a pattern such as *.log", log.Path)
	}
	return nil
}

// namedAsJSON allows for rotation, as in events.jsonl.2.gz.
func namedAsJSON(path string) bool {
	name := strings.ToLower(filepath.Base(path)) + "."
	return strings.Contains(name, ".jsonl.") || strings.Contains(name, ".ndjson.") || strings.Contains(name, ".json.")
}

type logFile struct {
	path     string
	modified time.Time // gives the year to stamps that have none
	json     bool
	order    order
}

func (f *logFile) read(ctx context.Context, s *sieve) error {
	var open Entry // which later lines may continue
	var message strings.Builder
	var entries, timed, wholes int
	flush := func() {
		if open.Message = message.String(); entries > 0 {
			s.offer(open)
		}
		message.Reset()
	}
	err := f.eachLine(ctx, func(line string) error {
		e, whole, err := f.entry(line)
		if errors.Is(err, errAmbiguous) && f.learnOrder(ctx) {
			e, whole, err = f.entry(line)
		}
		switch continues := !whole && entries > 0 && (!open.Time.IsZero() || indented(line)); {
		case err != nil:
			return err
		case !continues:
			flush()
			open, entries = e, entries+1
			message.WriteString(e.Message)
		case message.Len() < longestEntry:
			message.WriteString("\n" + line)
		}
		if !e.Time.IsZero() {
			timed++
		}
		if whole {
			wholes++
		}
		return nil
	})
	flush()
	if err == nil && entries > 0 && wholes == 0 && f.json {
		return errors.New(`no line is a JSON object; put each entry on a line of its own, or set type = "text"`)
	}
	if err == nil && entries > 0 && timed == 0 && s.timed() {
		return errors.New("no entry has a time that can be read, so the file cannot be searched by time")
	}
	return err
}

// learnOrder looks through the file for a date that settles whether days or months come first.
func (f *logFile) learnOrder(ctx context.Context) bool {
	_ = f.eachLine(ctx, func(line string) error { // read meets any fault of the file again
		if f.json {
			fields, _ := fieldsOf(line)
			line = takeField(fields, timeFields...)
		}
		if s, ok := stampIn(line); ok && s.order() != unknownOrder {
			f.order = s.order()
			return io.EOF
		}
		return nil
	})
	return f.order != unknownOrder
}

var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]") })

// eachLine visits the lines that are not blank, without their colour codes.
func (f *logFile) eachLine(ctx context.Context, visit func(string) error) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	var from io.Reader = file
	if strings.EqualFold(filepath.Ext(f.path), ".gz") {
		if from, err = gzip.NewReader(file); err != nil {
			return err
		}
	}
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	lines.Buffer(nil, 2*longestEntry)
	lines.Split(cutLines(ctx))
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimRight(plain(lines.Text()), " \t")
		if line == "" {
			continue
		}
		if err := visit(line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return lines.Err()
}

// cutLines splits at LF, CRLF or CR, and drops what a line has beyond longestEntry.
func cutLines(ctx context.Context) bufio.SplitFunc {
	var head []byte // of a line whose rest is being dropped
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		end := bytes.IndexAny(data, "\r\n")
		switch {
		case ctx.Err() != nil:
			return 0, nil, ctx.Err()
		case end < 0 && len(data) >= longestEntry && !atEOF:
			if head == nil {
				head = bytes.Clone(data[:longestEntry])
			}
			return len(data), nil, nil
		case !atEOF && (end < 0 || end == len(data)-1 && data[end] == '\r' && end < longestEntry), len(data) == 0 && head == nil:
			return 0, nil, nil
		case end < 0:
			advance, line = len(data), data
		case bytes.HasPrefix(data[end:], []byte("\r\n")):
			advance, line = end+2, data[:end]
		default:
			advance, line = end+1, data[:end]
		}
		if head != nil {
			line, head = head, nil
		}
		return advance, line, nil
	}
}

// plain drops colour codes, and turns no-break spaces into ordinary ones.
func plain(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colourCode().ReplaceAllString(text, "")
	}
	return strings.ReplaceAll(text, "\u00a0", " ")
}
