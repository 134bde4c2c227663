// Package shell keeps text as text in POSIX shell commands.
package shell

import "strings"

// Quote returns text as one shell word.
func Quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
