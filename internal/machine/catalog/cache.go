package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// cacheFormat must change with the layout of an index, and with how text becomes entries, terms or handicaps.
const cacheFormat = 6

// A receipt says what an index was built from. A cache file is a receipt on one line,
// the arrays, and a checksum of both.
type receipt struct {
	Format  int
	Dir     string
	Sources []string
	Files   map[string]string // the stamp of each file, taken before it was read
	Fetched time.Time         // zero if no service was asked
	Origin  string
	Charset string
	Gaps    []string
	Doubts  []string
	Silent  Silent
	Sizes   []int
}

// stamp changes when a file does. A small file can be rewritten within one tick of the clock, so its content counts too.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	var content []byte
	if info.Mode().IsRegular() && info.Size() < 1<<20 {
		content, _ = os.ReadFile(path) // whoever reads the file next reports the error
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), crc32.ChecksumIEEE(content))
}

func (r receipt) covers(o Options) bool {
	for path, was := range r.Files {
		if stamp(path) != was {
			return false
		}
	}
	return r.Format == cacheFormat && r.Dir == o.Dir && r.Origin == o.Origin && r.Charset == string(o.Charset) &&
		slices.Equal(r.Sources, o.Sources)
}

func openIndex(ctx context.Context, o Options) (*Catalog, error) {
	path := filepath.Join(o.CacheDir, "catalog.index")
	caching := o.CacheDir != "" && len(o.Sources) > 0
	var old *Catalog
	var fetched time.Time
	if caching && !o.Refresh {
		old, fetched = load(path, o)
		maxAge := cmp.Or(o.MaxAge, 24*time.Hour)
		if old != nil && old.gaps != nil {
			maxAge = min(maxAge, 10*time.Minute)
		}
		if old != nil && (fetched.IsZero() || time.Since(fetched).Abs() < maxAge) {
			return old, nil
		}
	}
	r := receipt{Format: cacheFormat, Dir: o.Dir, Origin: o.Origin, Charset: string(o.Charset), Sources: o.Sources, Files: map[string]string{}}
	entries, err := readSources(ctx, o, &r)
	if old != nil && errors.Is(err, Unreachable) && ctx.Err() == nil {
		old.Stale = fmt.Errorf("using the channel list of %s: %w", fetched.Format(time.DateTime), err)
		return old, nil
	}
	if old != nil {
		_ = old.Close()
	}
	if err != nil {
		return nil, err
	}
	x := build(entries)
	if caching {
		_ = x.save(path, r) // a read-only workspace still works, only more slowly
	}
	return &Catalog{index: x, gaps: r.Gaps, doubts: r.Doubts, silent: r.Silent}, nil
}

// save replaces the file in one step, as other processes may have the old one mapped.
func (x *index) save(path string, r receipt) error {
	texts, words := x.arrays()
	var arrays [][]byte
	for _, w := range words {
		arrays = append(arrays, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(*w))), 4*len(*w)))
	}
	for _, t := range texts {
		arrays = append(arrays, *t)
	}
	for _, array := range arrays {
		r.Sizes = append(r.Sizes, len(array))
	}
	head, err := json.Marshal(r)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o770)); err != nil {
		return err
	}
	head = append(head, "   \n"[len(head)%4:]...) // aligns the words
	file, err := os.CreateTemp(filepath.Dir(path), "catalog-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	sum := crc32.NewIEEE()
	for _, part := range append([][]byte{head}, arrays...) {
		_, failed := io.MultiWriter(file, sum).Write(part)
		err = cmp.Or(err, failed)
	}
	if err = cmp.Or(err, binary.Write(file, binary.NativeEndian, sum.Sum32()), file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// load returns nil for a cache that is missing, damaged or of other sources.
func load(path string, o Options) (*Catalog, time.Time) {
	file, err := os.Open(path)
	if err != nil {
		return nil, time.Time{}
	}
	defer file.Close()
	mapped, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, time.Time{}
	}
	var r receipt
	x := &index{}
	texts, words := x.arrays()
	head, rest, _ := bytes.Cut(mapped, []byte("\n"))
	if end := len(mapped) - 4; end < 0 || json.Unmarshal(head, &r) != nil || !r.covers(o) || len(r.Sizes) != len(texts)+len(words) ||
		crc32.ChecksumIEEE(mapped[:end]) != binary.NativeEndian.Uint32(mapped[end:]) {
		_ = mapped.Unmap()
		return nil, time.Time{}
	}
	for i, size := range r.Sizes {
		if i < len(words) {
			*words[i] = unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(rest))), size/4)
		} else {
			*texts[i-len(words)] = rest[:size]
		}
		rest = rest[size:]
	}
	return &Catalog{index: x, gaps: r.Gaps, doubts: r.Doubts, silent: r.Silent, release: mapped.Unmap}, r.Fetched
}
