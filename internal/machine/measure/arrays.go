package measure

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/disk"

	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

// spareRoom is what arrays leave free on their disk, so that they do not end the other runs that write to it.
const spareRoom = 32 << 20

// An arrayColumn is the files of one column's arrays. There is a single one, unless their type or shape changes.
// The column's cell says where each point's array is, as in scan-1-CAM_image.npy[3].
type arrayColumn struct {
	stem   string
	files  []*npyFile
	byForm map[string]*npyFile
	inUse  *npyFile // the only one that is open
}

func (c *arrayColumn) use(file *npyFile) (err error) {
	if c.inUse != nil && c.inUse != file {
		err = c.inUse.close()
	}
	c.inUse = file
	return err
}

func (c *arrayColumn) nextName() string {
	if len(c.files) == 0 {
		return c.stem + ".npy"
	}
	return fmt.Sprintf("%s.%d.npy", c.stem, len(c.files)+1)
}

var (
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	arrayCell    = regexp.MustCompile(`^([\w.-]+\.npy)\[(\d{1,9})\]$`)
)

// column starts the arrays of a column. Its files' names are valid on every system, and differ in more than letter case.
func (t *Table) column(index int) *arrayColumn {
	if t.arrays == nil {
		t.arrays, t.stems = map[int]*arrayColumn{}, t.arrayStems()
	}
	if t.arrays[index] == nil {
		t.arrays[index] = &arrayColumn{stem: t.stems[index], byForm: map[string]*npyFile{}}
	}
	return t.arrays[index]
}

func (t *Table) arrayStems() (stems []string) {
	const longest = 150
	taken := map[string]bool{}
	for index, name := range t.Columns() {
		if index < len(t.Set) { // what was set stays in its cell
			stems = append(stems, "")
			continue
		}
		if _, rest, hasScheme := strings.Cut(name, "://"); hasScheme {
			name = rest
		}
		name = unsafeInName.ReplaceAllString(name, "_")
		stem := t.Name + "-" + name[max(0, len(name)-longest):]
		for taken[strings.ToLower(stem)] {
			stem += "-" + strconv.Itoa(index+1)
		}
		taken[strings.ToLower(stem)], stems = true, append(stems, stem)
	}
	return stems
}

func formOf(r channel.Reading) form {
	f := form{item: cmp.Or(r.Item, channel.Float64), shape: r.Shape}
	if len(f.shape) == 0 {
		f.shape = []int{len(r.Value.Numbers)}
	}
	return f
}

// addFile enters a column's next file, and leaves its content as it is.
func (t *Table) addFile(c *arrayColumn, f form) (*npyFile, error) {
	file := &npyFile{form: f, name: c.nextName()}
	var err error
	if file.file, file.path, err = t.files.Stream(file.name); err != nil {
		return nil, err
	}
	file.location = file.file.Name()
	c.files, c.byForm[f.String()] = append(c.files, file), file
	return file, c.use(file)
}

// store appends an array to its column's file, and returns the cell that points to it.
func (t *Table) store(column int, r channel.Reading) (cell channel.Value, err error) {
	c, f := t.column(column), formOf(r)
	if err := t.CheckRoom(f.bytes()); err != nil {
		return cell, err
	}
	file := c.byForm[f.String()]
	if file == nil {
		if file, err = t.addFile(c, f); err != nil {
			return cell, err
		}
		if err := file.keep(0); err != nil {
			return cell, run.ArtifactFailed.New("%w", err)
		}
		t.describe()
	}
	if err := errors.Join(c.use(file), file.append(r.Value.Numbers)); err != nil {
		return cell, run.ArtifactFailed.New("%w", err)
	}
	return channel.Text(fmt.Sprintf("%s[%d]", file.name, file.count-1)), nil
}

// SizeOf is the number of bytes that a reading takes in a file of arrays, as the mean of some samples.
func SizeOf(r channel.Reading, samples int) int64 {
	if samples > 1 {
		r.Item = meanItem(r.Item)
	}
	return formOf(r).bytes()
}

// CheckRoom refuses a number of bytes that the table's disk cannot spare.
func (t *Table) CheckRoom(bytes int64) error {
	if t.file == nil || bytes == 0 {
		return nil
	}
	usage, err := disk.Usage(filepath.Dir(t.file.Name()))
	if err != nil || usage.Total == 0 { // the write will tell
		return nil //nolint:nilerr // a disk that cannot be measured is not known to be full
	}
	if spare := min(spareRoom, usage.Total/8); uint64(bytes)+spare > usage.Free {
		return run.ArtifactFailed.New("the disk has %s free, which is too little for %s more of the arrays of %s",
			humanize.IBytes(usage.Free), humanize.IBytes(uint64(bytes)), t.Name)
	}
	return nil
}

// parseCell reads a cell that points to an array. The name is "" for any other.
func parseCell(cell channel.Value) (name string, index int) {
	if cell.Kind != channel.KindText {
		return "", 0
	}
	parts := arrayCell.FindStringSubmatch(cell.Text)
	if parts == nil {
		return "", 0
	}
	index, _ = strconv.Atoi(parts[2]) // the pattern lets only numbers through
	return parts[1], index
}

// arraysInUse counts, by file, the arrays that a column's rows point to.
func (t *Table) arraysInUse(column int) map[string]int {
	counts := map[string]int{}
	for _, row := range t.Rows {
		if name, index := parseCell(row.Values[column]); name != "" {
			counts[name] = max(counts[name], index+1)
		}
	}
	return counts
}

// trimArrays drops the arrays that no row points to.
func (t *Table) trimArrays() error {
	for column, c := range t.arrays {
		counts := t.arraysInUse(column)
		for _, file := range c.files {
			if err := errors.Join(c.use(file), file.keep(counts[file.name])); err != nil {
				return run.ArtifactFailed.New("%w", err)
			}
		}
	}
	return nil
}

// Adopt takes over the arrays of rows from before an interruption. earlier opens the files that hold them. Those
// are copied, unless they are this run's own. It names the files that are gone, and empties the cells that pointed to them.
func (t *Table) Adopt(earlier func(name string) (io.ReadCloser, error), own bool) (lost []string, err error) {
	for column := len(t.Set); len(t.Rows) > 0 && column < len(t.Rows[0].Values); column++ {
		counts := t.arraysInUse(column)
		if len(counts) == 0 {
			continue
		}
		for c := t.column(column); len(counts) > 0; {
			name := c.nextName()
			found, err := t.adoptFile(c, counts[name], earlier, own)
			if err != nil {
				return nil, err
			}
			if !found {
				break
			}
			delete(counts, name)
		}
		for _, row := range t.Rows {
			if name, _ := parseCell(row.Values[column]); counts[name] > 0 && strings.HasPrefix(name, t.stems[column]+".") {
				row.Values[column], lost = channel.Value{}, append(lost, name)
			}
		}
	}
	t.describe()
	return channel.Distinct(lost), nil
}

// adoptFile takes over the first arrays of a column's next file. It reports whether that could be read.
func (t *Table) adoptFile(c *arrayColumn, count int, earlier func(string) (io.ReadCloser, error), own bool) (found bool, err error) {
	source, missing := earlier(c.nextName())
	if missing != nil {
		return false, nil //nolint:nilerr // the rest of the scan is still worth taking
	}
	defer source.Close()
	f, damaged := readHeader(source)
	if damaged != nil {
		return false, nil //nolint:nilerr // likewise
	}
	size := int64(count) * f.bytes()
	if !own {
		if err := t.CheckRoom(size); err != nil {
			return false, err
		}
	}
	file, err := t.addFile(c, f)
	if err != nil {
		return false, err
	}
	to := io.Discard
	if !own {
		to, err = io.NewOffsetWriter(file.file, file.offset(0)), file.keep(0)
	}
	if err == nil {
		_, err = io.CopyN(to, source, size)
	}
	if errors.Is(err, io.EOF) { // it was cut short, and cannot be told from one that is damaged
		count, err = 0, nil
	} else {
		found = true
	}
	if err = errors.Join(err, file.keep(count)); err != nil {
		return false, run.ArtifactFailed.New("%w", err)
	}
	return found, nil
}

// An ArrayFile describes one .npy file of a table.
type ArrayFile struct {
	Name, Path string
	Column     int
	Item       channel.Item
	Shape      []int // of one array
	Count      int
}

func (n *npyFile) describe(column int) ArrayFile {
	return ArrayFile{Name: n.name, Path: n.path, Column: column, Item: n.item, Shape: n.shape, Count: n.count}
}

// ArrayFiles lists the table's files of arrays, in the order of their columns.
func (t *Table) ArrayFiles() (files []ArrayFile) {
	for column, c := range t.arrays {
		for _, file := range c.files {
			files = append(files, file.describe(column))
		}
	}
	slices.SortStableFunc(files, func(a, b ArrayFile) int { return a.Column - b.Column })
	return files
}

// locate finds the array that a row has in a column.
func (t *Table) locate(row Row, column int) (file *npyFile, index int) {
	c := t.arrays[column]
	if c == nil {
		return nil, 0
	}
	name, index := parseCell(row.Values[column])
	if at := slices.IndexFunc(c.files, func(f *npyFile) bool { return f.name == name }); at >= 0 {
		return c.files[at], index
	}
	return nil, 0
}

// LastArray reads the last array of a reading back from its file. It returns no numbers if the reading has had none.
func (t *Table) LastArray(place int) (numbers []float64, from ArrayFile, err error) {
	column := len(t.Set) + place
	for i := len(t.Rows) - 1; i >= 0 && t.arrays[column] != nil; i-- {
		if file, index := t.locate(t.Rows[i], column); file != nil {
			numbers, err = file.read(index, 0, file.items())
			return numbers, file.describe(column), errors.Join(err, file.close())
		}
	}
	return nil, from, nil
}

// WaveformLength is the number of items of a reading that is a waveform of one length, and otherwise 0.
func (t *Table) WaveformLength(place int) (length int) {
	c := t.arrays[len(t.Set)+place]
	if c == nil {
		return 0
	}
	for _, file := range c.files {
		if file.count == 0 {
			continue
		}
		if length > 0 || !isWaveform(file.items(), file.shape) {
			return 0
		}
		length = file.items()
	}
	return length
}

// Items reads some items of a waveform back from its file: for each, its number in every row, or NaN.
// Any other reading has one item. The places after those of the readings are their spreads.
func (t *Table) Items(place, from, to int) ([][]float64, error) {
	items := make([][]float64, to-from)
	for i := range items {
		items[i] = slices.Repeat([]float64{math.NaN()}, len(t.Rows))
	}
	isWaveform := t.WaveformLength(place) >= to
	for point, row := range t.Rows {
		if !isWaveform {
			items[0][point] = t.Number(row, place)
			continue
		}
		file, index := t.locate(row, len(t.Set)+place)
		if file == nil {
			continue
		}
		numbers, err := file.read(index, from, to)
		if err != nil {
			return nil, run.ArtifactFailed.New("%w", err)
		}
		for i, x := range numbers {
			items[i][point] = x
		}
	}
	return items, nil
}

func (t *Table) closeArrays() (err error) {
	for _, c := range t.arrays {
		for _, file := range c.files {
			err = errors.Join(err, file.close())
		}
	}
	return err
}
