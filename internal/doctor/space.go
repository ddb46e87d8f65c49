package doctor

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"tandem/internal/sandbox"
	"tandem/internal/system"
)

// leastFree is the room, in bytes, below which a disk counts as full. A small disk does with a tenth free.
const leastFree = 200 << 20

// remedies says how to shrink each of the folders that Tandem fills.
var remedies = map[string]string{
	"runs":    "`tandem runs prune --before 30d` shows which old runs can go.",
	".tandem": "`tandem runs prune --before 30d` lets the store use the room of old runs again.",
	"work":    "work/ can be emptied while no code runs.",
	".venvs":  ".venvs/ can be deleted; `tandem env repair` builds it again.",
}

// A part is one file or folder, and all that it holds.
type part struct {
	name  string
	bytes int64
}

// space says what takes the room on the workspace's disk, if that is full.
func (x *examination) space(disk system.Disk) {
	if disk.Free >= min(leastFree, disk.Total/10) {
		x.failed("", x.DB.KeepRoom()) // the store may have a disk of its own
		return
	}
	parts, unread := partsOf(x.Config.Dir)
	var inside int64
	for _, p := range parts {
		inside += p.bytes
	}
	outside := int64(disk.Total-disk.Free) - inside

	var takers []string
	for _, p := range parts[:min(4, len(parts))] {
		takers = append(takers, x.describe(p))
	}
	message := fmt.Sprintf("the workspace's disk has only %s free. The workspace takes %s: %s. Other things take %s",
		humanize.IBytes(disk.Free), size(inside), strings.Join(takers, ", "), size(outside))
	if unread != nil {
		message += fmt.Sprintf(", with what could not be measured (%s)", unread)
	}
	fix := "Most of it is outside the workspace: make room there."
	if len(parts) > 0 && inside >= outside {
		fix = cmp.Or(remedies[parts[0].name], "Move what is largest, which is "+x.describe(parts[0])+", to another disk.")
	}
	x.fail(fix, "%s", message)
}

// describe also names what makes up most of a folder, if one thing does.
func (x *examination) describe(p part) string {
	text := p.name + " " + size(p.bytes)
	within, _ := partsOf(x.Config.Path(p.name)) // a file has no parts, and space reports what is unreadable
	if len(within) > 0 && within[0].bytes > p.bytes/2 {
		text += fmt.Sprintf(" (%s in %s)", size(within[0].bytes), within[0].name)
	}
	return text
}

// partsOf lists what is in a folder, largest first, and the first thing that it could not read.
func partsOf(folder string) (parts []part, unread error) {
	entries, unread := os.ReadDir(folder)
	for _, entry := range entries {
		bytes, err := sandbox.SizeOf(filepath.Join(folder, entry.Name()))
		parts, unread = append(parts, part{entry.Name(), bytes}), cmp.Or(unread, err)
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(b.bytes, a.bytes) })
	return parts, unread
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }
