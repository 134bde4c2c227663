package jobhost

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/sandclock/sandclock/internal/sandbox"
	"github.com/sandclock/sandclock/pkg/protocol"
	"github.com/sandclock/sandclock/pkg/providers"
)

// lateCreateTerms is how long after a run's end it is swept again, for a create
// that timed out and has succeeded since.
const lateCreateTerms = 10

func (h *Host) sweep(ctx context.Context, provider string, filter providers.Labels, doomed func(providers.Listing) bool) []protocol.Leftover {
	swept := sandbox.Sweep(ctx, provider, h.Runner.Provider(provider).Provider, filter, doomed)
	for _, deleted := range swept.Deleted {
		h.Log.Info("deleted a sandbox that was left behind", zap.String("provider", provider), zap.String("id", deleted.ID), zap.String("run", deleted.Labels.Run))
	}
	for _, leftover := range swept.Leftovers {
		h.Log.Warn("could not sweep", zap.Stringer("leftover", leftover))
	}
	return swept.Leftovers
}

// sweepOwn deletes what earlier starts on this state folder made, and reports whether all of it is gone.
func (h *Host) sweepOwn(ctx context.Context) (clean bool) {
	clean = true
	for _, provider := range h.Runner.Providers {
		clean = len(h.sweep(ctx, provider.Name, providers.Labels{Host: h.Runner.Label}, nil)) == 0 && clean
	}
	return clean
}

// sweepFinished deletes the sandboxes of runs that this fleet knows to be over.
func (h *Host) sweepFinished(ctx context.Context) {
	for _, provider := range h.Runner.Providers {
		h.sweep(ctx, provider.Name, providers.Labels{}, func(found providers.Listing) bool {
			return protocol.CheckName(found.Labels.Run) == nil && h.ended(ctx, found.Labels.Run, found.Labels.Nonce)
		})
	}
}

func (h *Host) ended(ctx context.Context, run, nonce string) bool {
	end, _ := h.bus.Ended(ctx, run)
	return end != nil && end.Nonce == nonce
}

// sweepEnded sweeps each run that this host served when it ends, and once more later.
func (h *Host) sweepEnded(ctx context.Context, live []protocol.Progress) {
	for used, after := range h.runs.all() {
		switch {
		case after.firstSweep.IsZero() && !hasNonce(live, used.nonce) && h.ended(ctx, used.run, used.nonce):
			after.firstSweep = time.Now()
		case !after.firstSweep.IsZero() && time.Since(after.firstSweep) > lateCreateTerms*h.bus.Term():
			h.runs.forget(used)
			h.Runner.Forget(used.nonce)
		default:
			continue
		}
		h.sweep(ctx, used.provider, providers.Labels{Run: used.run, Nonce: used.nonce}, nil)
	}
}

// sweepAtExit deletes all that is left of ended runs, and this host's part of the others.
func (h *Host) sweepAtExit(ctx context.Context) (leftovers []protocol.Leftover) {
	for used, after := range h.runs.all() {
		filter := providers.Labels{Run: used.run, Nonce: used.nonce}
		if after.firstSweep.IsZero() && (!h.bus.Connected() || !h.ended(ctx, used.run, used.nonce)) {
			filter.Host = h.Runner.Label
		}
		leftovers = append(leftovers, h.sweep(ctx, used.provider, filter, nil)...)
	}
	return leftovers
}
