package history

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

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
	var entries, timed int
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
		return nil
	})
	flush()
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
	lines := bufio.NewReaderSize(transform.NewReader(from, unicode.BOMOverride(unicode.UTF8.NewDecoder())), longestEntry)
	for number := 1; err == nil && ctx.Err() == nil; number++ {
		var raw []byte
		raw, err = lines.ReadSlice('\n')
		line := strings.TrimRight(string(raw), " \t\r\n")
		for errors.Is(err, bufio.ErrBufferFull) && ctx.Err() == nil {
			_, err = lines.ReadSlice('\n')
		}
		if strings.Contains(line, "\x1b") {
			line = colourCode().ReplaceAllString(line, "")
		}
		if line == "" {
			continue
		}
		if err := visit(line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.Join(err, ctx.Err())
}
