package adapter

import (
	"errors"
	"fmt"
	"time"

	"github.com/sandclock/sandclock/internal/httpapi"
	"github.com/sandclock/sandclock/pkg/providers"
)

// Refuse returns an error if spec asks for something that abilities lack.
func Refuse(spec providers.Spec, abilities providers.Abilities) error {
	switch {
	case spec.WritableDir != "" && !abilities.Confinement:
		return errors.New("it cannot confine writes to one folder: use a provider that can, such as local")
	case spec.Network == providers.NetworkOff && !abilities.NetworkOff:
		return errors.New("it cannot guarantee that the network is off: leave the network setting out, or use another provider")
	case spec.Network == providers.NetworkOn && !abilities.NetworkOn:
		return errors.New("it cannot guarantee that the network is on: leave the network setting out, or use another provider")
	}
	return nil
}

// fallbackLifetime keeps a spec without a lifetime from meaning "for ever".
const fallbackLifetime = 30 * time.Minute

// Lifetime returns spec's lifetime in whole units, and at least 1.
func Lifetime(spec providers.Spec, unit time.Duration) int64 {
	if spec.Lifetime <= 0 {
		return Units(fallbackLifetime, unit)
	}
	return Units(spec.Lifetime, unit)
}

// Exists turns the outcome of a look-up into the answer of [providers.Provider.Exists].
func Exists(lookUpErr error) (bool, error) {
	if httpapi.Gone(lookUpErr) {
		return false, nil
	}
	return true, lookUpErr
}

// UnlessGone drops the error of deleting what is already gone.
func UnlessGone(deleteErr error) error {
	_, err := Exists(deleteErr)
	return err
}

// MaxPages bounds a listing.
const MaxPages = 10_000

// An Item is one sandbox on a page of a listing, whoever made it.
type Item struct {
	ID      string
	Labels  map[string]string
	Created time.Time
}

// Find reads every page, starting from the cursor "", and returns each of
// sandclock's sandboxes that matches filter, once. It checks the labels itself,
// so a server that ignores a filter cannot get another's sandbox deleted.
func Find(filter providers.Labels, page func(cursor string) (items []Item, next string, err error)) ([]providers.Listing, error) {
	var found []providers.Listing
	listed, visited := map[string]bool{}, map[string]bool{}
	for cursor := ""; !visited[cursor] && len(visited) < MaxPages; {
		visited[cursor] = true
		items, next, err := page(cursor)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if labels, ours := providers.ParseLabels(item.Labels); ours && labels.Match(filter) && !listed[item.ID] {
				listed[item.ID] = true
				found = append(found, providers.Listing{ID: item.ID, Labels: labels, Created: item.Created})
			}
		}
		if cursor = next; next == "" {
			return found, nil
		}
	}
	return nil, fmt.Errorf("the listing does not end: gave up after %d pages", len(visited))
}
