// Package chat is Tandem in a terminal: the conversation, and the view of a run under way,
// with its approvals and progress, which the commands share.
package chat

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	xterm "golang.org/x/term"

	"tandem/internal/block"
	"tandem/internal/block/term"
	"tandem/internal/fault"
	"tandem/internal/ops"
)

// A Console is where a person reads and types. Use it from one goroutine.
type Console struct {
	// Printed, if set, takes the output of confined code, in place of the stream for results.
	Printed io.Writer

	in       io.Reader
	out, log io.Writer // for results, and for all that leads up to them

	stoppable *ops.Service // what the stop key stops

	keyboard  *os.File // set if both in and log are a terminal
	saved     *xterm.State
	keys      chan []byte
	notices   chan []block.Block // from Tell
	reading   sync.Once
	lines     *bufio.Reader
	typeAhead string // what the next line starts as
	live      int    // lines of the live area now on screen
}

// NewConsole wraps a command's streams. It changes nothing until it is asked to read keys.
func NewConsole(in io.Reader, out, log io.Writer) *Console {
	c := &Console{in: in, out: out, log: log, keys: make(chan []byte, 64), notices: make(chan []block.Block, 64)}
	if terminal(in) != nil && terminal(log) != nil {
		c.keyboard = terminal(in)
	}
	return c
}

func terminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && xterm.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

func size(stream any) (width, height int) {
	if file := terminal(stream); file != nil {
		width, height, _ = xterm.GetSize(int(file.Fd())) // a terminal without a size gets the usual one
		return cmp.Or(width, 80), cmp.Or(height, 24)
	}
	return 0, 0
}

func renderer(stream io.Writer) term.Renderer {
	width, _ := size(stream)
	return term.Renderer{Width: width, Colour: width > 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Interactive reports whether a person can be asked.
func (c *Console) Interactive() bool { return c.keyboard != nil }

// listen passes on each key as it is pressed, until Close. Without a keyboard the channel stays silent.
func (c *Console) listen() <-chan []byte {
	if c.keyboard != nil && c.saved == nil {
		c.saved, _ = xterm.MakeRaw(int(c.keyboard.Fd())) // then keys arrive by the line
		c.reading.Do(func() {
			go func() {
				defer close(c.keys)
				for {
					chunk := make([]byte, 256)
					n, err := c.keyboard.Read(chunk)
					if err != nil {
						return
					}
					c.keys <- chunk[:n]
				}
			}()
		})
	}
	return c.keys
}

// Close gives the terminal back as it was found.
func (c *Console) Close() {
	c.Live("")
	if c.saved != nil {
		_ = xterm.Restore(int(c.keyboard.Fd()), c.saved)
		c.saved = nil
	}
}

func (c *Console) write(to io.Writer, text string) {
	if c.saved != nil && terminal(to) != nil {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	_, _ = io.WriteString(to, text) // a run goes on though its watcher has gone
}

func (c *Console) print(to io.Writer, text string) {
	if c.Live(""); text != "" {
		c.write(to, text+"\n")
	}
}

func (c *Console) blocks(to io.Writer, blocks []block.Block) {
	r := renderer(to)
	for i, b := range blocks {
		text := r.Block(b)
		if text != "" && i > 0 {
			text = "\n" + text
		}
		c.print(to, text)
	}
}

// Show prints results.
func (c *Console) Show(blocks ...block.Block) { c.blocks(c.out, blocks) }

// Explain prints what a question is about, or what leads up to a result.
func (c *Console) Explain(blocks ...block.Block) { c.blocks(c.log, blocks) }

// Say prints a line of result.
func (c *Console) Say(format string, args ...any) {
	c.Show(block.OfLines("", fmt.Sprintf(format, args...)))
}

// Note prints a line about what is going on.
func (c *Console) Note(format string, args ...any) {
	c.styled(ansi.Style{}.Faint(), fmt.Sprintf(format, args...))
}

// Fault prints what happened, after a word such as "refused", and what to do next.
func (c *Console) Fault(word string, f *fault.Error) {
	c.styled(ansi.Style{}.Bold().ForegroundColor(ansi.Red), word+": "+f.Message)
	if f.Hint != "" {
		c.Note("%s", f.Hint)
	}
}

func (c *Console) styled(style ansi.Style, line string) {
	r := renderer(c.log)
	if line = r.Block(block.OfLines("", line)); r.Colour {
		line = style.Styled(line)
	}
	c.print(c.log, line)
}

// Live replaces the lines at the foot of the screen with rendered text. A pipe gets none of it.
func (c *Console) Live(text string) {
	if c.live == 0 && text == "" {
		return
	}
	width, height := size(c.log)
	if width == 0 {
		return
	}
	var lines []string
	if text != "" {
		lines = strings.Split(text, "\n")
		lines = lines[max(0, len(lines)-max(1, height-2)):]
	}
	frame := "\r"
	if c.live > 0 {
		frame += ansi.CursorUp(c.live)
	}
	for _, line := range lines {
		frame += ansi.Truncate(line, width-1, "") + ansi.EraseLineRight + "\n"
	}
	c.live = len(lines)
	c.write(c.log, frame+ansi.EraseScreenBelow)
}
