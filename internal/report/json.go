package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// WriteJSON writes a leaderboard, or a feed made from one. Objects are indented,
// but a list of numbers or texts keeps to one line: most of a leaderboard is such lists.
func WriteJSON(to io.Writer, value any) error {
	out := bufio.NewWriter(to)
	if err := json.NewEncoder(indenter{out}).Encode(value); err != nil {
		return err
	}
	return out.Flush()
}

// An indenter takes one whole value of compact JSON in each write.
type indenter struct{ out *bufio.Writer }

// Write leaves errors to the buffer, which keeps the first until it is flushed.
func (w indenter) Write(text []byte) (int, error) {
	var spread []bool // for each open bracket, whether its items get a line each
	newLine := func() { _, _ = w.out.WriteString("\n" + strings.Repeat("  ", len(spread))) }
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '"' {
			i += w.quoted(text[i:]) - 1
			continue
		}
		if c == '}' || c == ']' {
			last := len(spread) - 1
			wasSpread := spread[last]
			if spread = spread[:last]; wasSpread {
				newLine()
			}
		}
		_ = w.out.WriteByte(c)
		if c == '{' || c == '[' {
			spread = append(spread, c == '{' && text[i+1] != '}' || c == '[' && text[i+1] == '{')
		}
		switch {
		case (c == '{' || c == '[' || c == ',') && spread[len(spread)-1]:
			newLine()
		case c == ',' || c == ':':
			_ = w.out.WriteByte(' ')
		}
	}
	return len(text), nil
}

// quoted copies the string that text starts with, and returns its length. It also
// escapes the characters that JSON allows but a terminal would obey.
func (w indenter) quoted(text []byte) (length int) {
	for escaped := false; ; {
		r, size := utf8.DecodeRune(text[length:])
		if r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(w.out, `\u%04x`, r)
		} else {
			_, _ = w.out.WriteRune(r)
		}
		if length += size; r == '"' && !escaped && length > 1 {
			return length
		}
		escaped = r == '\\' && !escaped
	}
}
