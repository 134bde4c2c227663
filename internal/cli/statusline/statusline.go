// Package statusline keeps one line of progress on standard error, where that is a terminal.
package statusline

import (
	"fmt"
	"io"
	"time"

	"github.com/sandclock/sandclock/internal/cli"
	"github.com/sandclock/sandclock/internal/plaintext"
)

// redrawEvery keeps the terminal from competing with what is being timed.
const redrawEvery = 100 * time.Millisecond

// A Line is for one goroutine at a time.
type Line struct {
	to       io.Writer
	terminal cli.Terminal
	drawn    time.Time
}

// New returns a line that shows nothing yet.
func New(app *cli.App) *Line { return &Line{to: app.Stderr, terminal: app.Terminal(app.Stderr)} }

// Show replaces the line, unless it was drawn a moment ago.
func (l *Line) Show(text string) {
	if l.terminal.Live && time.Since(l.drawn) >= redrawEvery {
		l.drawn = time.Now()
		fmt.Fprintf(l.to, "\r\x1b[K%.*s", l.terminal.Columns-1, plaintext.Line(text))
	}
}

// Note prints text that stays, whether or not there is a terminal.
func (l *Line) Note(text string) {
	l.Clear()
	fmt.Fprintln(l.to, plaintext.Line(text))
}

// Clear erases the line.
func (l *Line) Clear() {
	if !l.drawn.IsZero() {
		l.drawn = time.Time{}
		fmt.Fprint(l.to, "\r\x1b[K")
	}
}
