package chat

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/block"
)

// history is what has been typed, kept in a file between chats. Failing to keep it stops nothing.
type history struct {
	path  string
	lines []string
}

func loadHistory(path string) *history {
	text, _ := os.ReadFile(path)
	return &history{path: path, lines: slices.DeleteFunc(strings.Split(block.Plain(string(text)), "\n"), func(line string) bool { return line == "" })}
}

// Add implements term.History.
func (h *history) Add(line string) {
	const most = 500
	if strings.TrimSpace(line) == "" || h.Len() > 0 && h.At(0) == line {
		return
	}
	h.lines = append(h.lines[max(0, len(h.lines)-most+1):], line)
	if h.path != "" && os.MkdirAll(filepath.Dir(h.path), 0o700) == nil {
		_ = os.WriteFile(h.path, []byte(strings.Join(h.lines, "\n")+"\n"), 0o600)
	}
}

// Len implements term.History.
func (h *history) Len() int { return len(h.lines) }

// At implements term.History.
func (h *history) At(age int) string { return h.lines[len(h.lines)-1-age] }
