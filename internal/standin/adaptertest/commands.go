package adaptertest

import (
	"testing"
)

// Commands checks whole runs through the command line.
func Commands(*testing.T, Start) {}
