package memory

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/store"
)

// A term's postings are kept for chunkSize ids at a time: for each entry, two bytes of its place in the chunk and one of weight.
const (
	chunkSize   = 1 << 13
	postingSize = 3
	// A run's id is its seq, so that runs can be paged in order. Other entries count from firstOther.
	firstOther = 1 << 40
)

// An entry is what one hit can be.
type entry struct {
	id          int64
	origin      string // what it is replaced with: a file, a day of a logbook, a note or a run
	kind        string
	source      string
	part        int
	at          time.Time
	title, text string
	marks       []string // terms that pick it, and that no words can ask for
}

// The prefixes of the terms that are not words.
const (
	nameMark     = "~" // a channel's name, or the like, in the text
	channelMark  = "@" // a channel that a run used
	kindMark     = "!kind "
	projectMark  = "!project "
	unlistedMark = "!unlisted" // a run that a search passes over, though a list of runs may pick it
)

type posting struct {
	term  string
	chunk int64
}

// pending is what has yet to reach the postings.
type pending struct {
	added   map[posting][]byte
	stale   map[posting]bool
	removed map[int64]bool
	entries int // added or removed
	growth  int
	nextID  int64
	stems   stems
}

func (x *index) entries(where string, args ...any) (all []entry) {
	var e entry
	var marks string
	var at int64
	x.each(`SELECT id, origin, kind, source, part, at, title, text, marks FROM entries WHERE `+where, args,
		[]any{&e.id, &e.origin, &e.kind, &e.source, &e.part, &at, &e.title, &e.text, &marks}, func() {
			if e.marks, e.at = strings.Split(marks, "\n"), (time.Time{}); at > 0 {
				e.at = time.UnixMilli(at).UTC()
			}
			all = append(all, e)
		})
	return all
}

func (p *pending) touch(growth int) {
	if p.added == nil {
		p.added, p.stale, p.removed, p.stems = map[posting][]byte{}, map[posting]bool{}, map[int64]bool{}, stems{}
	}
	p.entries, p.growth = p.entries+1, p.growth+growth
}

// add gives an entry the next id, unless it has one.
func (x *index) add(e entry) {
	p := &x.pending
	if p.touch(1); e.id == 0 {
		if p.nextID == 0 {
			x.each(`SELECT MAX(COALESCE(MAX(id), 0) + 1, ?) FROM entries`, []any{firstOther}, []any{&p.nextID}, nil)
		}
		e.id, p.nextID = p.nextID, p.nextID+1
	}
	e.title, e.text, e.marks = store.Clean(e.title), store.Clean(e.text), append(e.marks, kindMark+e.kind)
	x.exec(`INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.id, e.origin, e.kind, e.source, e.part, e.at.UnixMilli(), e.title, e.text, strings.Join(e.marks, "\n"))
	for term, weight := range e.terms(p.stems) {
		key := posting{term, e.id / chunkSize}
		p.added[key] = append(binary.LittleEndian.AppendUint16(p.added[key], uint16(e.id%chunkSize)), weight)
	}
}

// remove takes out the entries that fit a condition. None of them may have been added since the last flush.
func (x *index) remove(where string, args ...any) {
	p := &x.pending
	for _, e := range x.entries(where, args...) {
		p.touch(-1)
		p.removed[e.id] = true
		for term := range e.terms(p.stems) {
			p.stale[posting{term, e.id / chunkSize}] = true
		}
		x.exec(`DELETE FROM entries WHERE id = ?`, e.id)
	}
}

// replace puts entries in place of those of an origin, and notes how that origin was.
func (x *index) replace(origin, stamp string, entries []entry) {
	x.remove(`origin = ?`, origin)
	for _, e := range entries {
		e.origin = origin
		x.add(e)
	}
	x.setStamp(origin, stamp)
	x.checkpoint()
}

// drop removes the origins whose names are a prefix and one of some keys.
func (x *index) drop(prefix string, gone map[string]string) {
	for name := range gone {
		x.remove(`origin = ?`, prefix+name)
		x.exec(`DELETE FROM stamps WHERE name = ?`, prefix+name)
		x.checkpoint()
	}
}

// flush brings the postings up to date with the entries.
func (x *index) flush() {
	p := x.pending
	if p.entries == 0 {
		return
	}
	for key := range p.added {
		p.stale[key] = true
	}
	inOrder := func(a, b posting) int { return cmp.Or(strings.Compare(a.term, b.term), cmp.Compare(a.chunk, b.chunk)) }
	for _, key := range slices.SortedFunc(maps.Keys(p.stale), inOrder) {
		var old, list []byte
		x.each(`SELECT list FROM postings WHERE term = ? AND chunk = ?`, []any{key.term, key.chunk}, []any{&old}, nil)
		for one := range slices.Chunk(old, postingSize) {
			if !p.removed[key.chunk*chunkSize+int64(binary.LittleEndian.Uint16(one))] {
				list = append(list, one...)
			}
		}
		if list = append(list, p.added[key]...); len(list) > 0 {
			x.exec(`INSERT OR REPLACE INTO postings VALUES (?, ?, ?)`, key.term, key.chunk, list)
		} else {
			x.exec(`DELETE FROM postings WHERE term = ? AND chunk = ?`, key.term, key.chunk)
		}
	}
	x.setStamp("size", strconv.Itoa(x.size()+p.growth))
	x.pending = pending{}
}

// size is the number of entries at the last flush.
func (x *index) size() int {
	size, _ := strconv.Atoi(x.stamp("size")) // a new index has none
	return size
}

// weights has a number for each entry, by chunk. It is 0 for those that it lacks.
type weights map[int64]*[chunkSize]float32

func (w weights) chunk(number int64) *[chunkSize]float32 {
	if w[number] == nil {
		w[number] = new([chunkSize]float32)
	}
	return w[number]
}

func (w weights) of(id int64) float32 {
	if chunk := w[id/chunkSize]; chunk != nil {
		return chunk[id%chunkSize]
	}
	return 0
}

func (w weights) each(visit func(id int64, weight float32)) {
	for number, chunk := range w {
		for place, weight := range chunk {
			if weight > 0 {
				visit(number*chunkSize+int64(place), weight)
			}
		}
	}
}

// raise lifts each entry that has a term to its weight there times a factor, unless it is higher already.
func (x *index) raise(w weights, term string, factor float32) {
	var number int64
	var list []byte
	x.each(`SELECT chunk, list FROM postings WHERE term = ?`, []any{term}, []any{&number, &list}, func() {
		chunk := w.chunk(number)
		for i := 0; i+postingSize <= len(list); i += postingSize {
			place := binary.LittleEndian.Uint16(list[i:]) % chunkSize
			chunk[place] = max(chunk[place], factor*float32(list[i+2]))
		}
	})
}

func (x *index) having(terms ...string) weights {
	w := weights{}
	for _, term := range terms {
		x.raise(w, term, 1)
	}
	return w
}

// terms lists those that begin with a mark and hold some text.
func (x *index) terms(mark, holding string) (terms []string) {
	var term string
	x.each(`SELECT DISTINCT term FROM postings WHERE term >= ? AND term < ? AND instr(term, ?) > 0`, []any{mark, mark + lastRune, holding},
		[]any{&term}, func() { terms = append(terms, term) })
	return terms
}
