package protocol

import (
	"fmt"
	"strings"
)

// MaxNameLength is the longest name of a run, attempt, provider, region, account or host.
const MaxNameLength = 63

// CheckName says whether name is safe in a subject, a label and a file name.
func CheckName(name string) error {
	unsafe := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	}
	if name == "" || len(name) > MaxNameLength || strings.ContainsFunc(name, unsafe) {
		return fmt.Errorf("%.80q is not a valid name: use 1 to %d letters, digits, '-' or '_'", name, MaxNameLength)
	}
	return nil
}

func checkNames(names ...string) error {
	for _, name := range names {
		if err := CheckName(name); err != nil {
			return err
		}
	}
	return nil
}
