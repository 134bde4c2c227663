package cli

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/term"
)

const defaultColumns = 100

// A Terminal is what a stream can show.
type Terminal struct {
	// Live says that lines can be redrawn.
	Live    bool
	Color   bool
	Columns int
}

// Terminal describes the App's Stdout or Stderr, heeding NO_COLOR, TERM and COLUMNS.
func (a *App) Terminal(stream io.Writer) Terminal {
	t := Terminal{Columns: defaultColumns}
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		t.Live = a.Getenv("TERM") != "dumb"
		t.Color = t.Live && a.Getenv("NO_COLOR") == ""
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			t.Columns = columns
		}
	}
	if columns, err := strconv.Atoi(a.Getenv("COLUMNS")); err == nil && columns > 0 {
		t.Columns = columns
	}
	return t
}
