package boxlite

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sandclock/sandclock/pkg/providers"
)

// A name is sandclock.RUN.NONCE.ATTEMPT.HOST.RANDOM. No label holds a dot.
const (
	namePrefix   = "sandclock"
	nameParts    = 6
	maxNameBytes = 128
	// Four short labels fit in a name.
	shortBytes = 24
)

// nameFor shortens the longest labels if the name would be too long, and no others.
func nameFor(labels providers.Labels, random string) string {
	parts := []string{namePrefix, labels.Run, labels.Nonce, labels.Attempt, labels.Host, random}
	for len(strings.Join(parts, ".")) > maxNameBytes {
		longest := slices.Index(parts, slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) }))
		parts[longest] = shorten(parts[longest])
	}
	return strings.Join(parts, ".")
}

// shorten keeps a label's start, and a hash of the whole.
func shorten(label string) string {
	if len(label) <= shortBytes {
		return label
	}
	sum := sha256.Sum256([]byte(label))
	return fmt.Sprintf("%.11s-%x", label, sum[:6])
}

// labelsIn reverses nameFor, and returns nil for a name that is not sandclock's. A
// shortened label comes back whole only if the filter has it.
func labelsIn(name string, filter providers.Labels) map[string]string {
	parts := strings.Split(name, ".")
	if len(parts) != nameParts || parts[0] != namePrefix {
		return nil
	}
	whole := func(part, wanted string) string {
		if part == shorten(wanted) {
			return wanted
		}
		return part
	}
	return providers.Labels{
		Run: whole(parts[1], filter.Run), Nonce: whole(parts[2], filter.Nonce),
		Attempt: whole(parts[3], filter.Attempt), Host: whole(parts[4], filter.Host),
	}.Map()
}
