// Package summary groups DeerFlow rows and prints what DeerFlow's summarize.py
// does, to the byte. That is why its percentiles interpolate, unlike all others
// in sandclock.
package summary

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sandclock/sandclock/internal/deerflow"
)

// The limits keep a summary within a few hundred MiB.
const (
	maxRows       = 5_000_000
	maxGroups     = 100_000
	maxKeys       = 64
	maxGroupBytes = 4 << 10
)

// DefaultKeys keep apart the rows whose settings differ.
var DefaultKeys = []string{
	"provider", "scenario", "workload", "concurrency", "users", "no_warmpool",
	"replicas", "idle_timeout", "health_check_skip_seconds", "image",
}

// A Summary collects rows into groups.
type Summary struct {
	// Rows counts all that were added, and Failed those without success.
	Rows, Failed int

	keys   []string
	groups map[string]*group
}

type group struct {
	key []deerflow.Value
	// name is the key as Python prints a tuple, which is what orders the groups.
	name                         string
	rows, ownRows, warmHits      int
	acquire, run, release, total []float64
}

// New returns an empty summary that groups by the named fields.
func New(keys []string) (*Summary, error) {
	if len(keys) > maxKeys {
		return nil, fmt.Errorf("%d fields are more than the limit of %d", len(keys), maxKeys)
	}
	s := &Summary{groups: map[string]*group{}}
	for _, written := range keys {
		key := deerflow.FieldName(written)
		if slices.Contains(statisticNames, key) {
			return nil, fmt.Errorf("%q is a column of the summary: name fields of the rows", key)
		}
		if key != "" && !slices.Contains(s.keys, key) {
			s.keys = append(s.keys, key)
		}
	}
	return s, nil
}

// Add counts one row.
func (s *Summary) Add(record deerflow.Record) error {
	if s.Rows == maxRows {
		return fmt.Errorf("more than the limit of %d rows: summarize fewer files at once", maxRows)
	}
	g, err := s.groupOf(record)
	if err != nil {
		return err
	}
	s.Rows++
	g.rows++
	if record.Tool == deerflow.Sandclock {
		g.ownRows++
	}
	if !record.Success {
		s.Failed++
		return nil
	}
	if record.WarmHit != nil && *record.WarmHit {
		g.warmHits++
	}
	g.acquire, g.run = append(g.acquire, float64(record.AcquireMS)), append(g.run, float64(record.RunMS))
	g.release, g.total = append(g.release, float64(record.ReleaseMS)), append(g.total, float64(record.TotalMS))
	return nil
}

func (s *Summary) groupOf(record deerflow.Record) (*group, error) {
	key := make([]deerflow.Value, len(s.keys))
	for i, name := range s.keys {
		var present bool
		if key[i], present = record.Fields[name]; !present {
			key[i] = deerflow.Text("?")
		}
	}
	identity := tuple(key, deerflow.Value.Identity)
	switch {
	case s.groups[identity] != nil:
	case len(s.groups) == maxGroups:
		return nil, fmt.Errorf("more than the limit of %d groups: group by fewer fields", maxGroups)
	case len(identity) > maxGroupBytes:
		return nil, errors.New("the fields to group by are longer than the limit of 4 KiB: group by shorter ones")
	default:
		s.groups[identity] = &group{key: key, name: tuple(key, deerflow.Value.Repr)}
	}
	return s.groups[identity], nil
}

func tuple(values []deerflow.Value, show func(deerflow.Value) string) string {
	shown := make([]string, len(values))
	for i, value := range values {
		shown[i] = show(value)
	}
	if len(shown) == 1 {
		return "(" + shown[0] + ",)"
	}
	return "(" + strings.Join(shown, ", ") + ")"
}

func (s *Summary) ordered() []*group {
	return slices.SortedFunc(maps.Values(s.groups), func(a, b *group) int { return cmp.Compare(a.name, b.name) })
}

// Mixed names the groups that hold both sandclock's rows and DeerFlow's.
func (s *Summary) Mixed() []string {
	var names []string
	for _, g := range s.ordered() {
		if g.ownRows > 0 && g.ownRows < g.rows {
			names = append(names, g.name)
		}
	}
	return names
}
