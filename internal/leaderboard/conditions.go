package leaderboard

import (
	"cmp"
	"slices"

	"github.com/sandclock/sandclock/pkg/protocol"
	"github.com/sandclock/sandclock/pkg/providers"
	"github.com/sandclock/sandclock/pkg/stats"
)

// readConditions says what the unit really ran on. What the trials saw outranks
// what the job hosts expected.
func (u *unitData) readConditions(facts *Facts) {
	seen := func(fact func(*protocol.SandboxFacts) string) string {
		found := set{}
		for _, a := range u.attempts {
			if a.Sandbox != nil {
				found.add(fact(a.Sandbox))
			}
		}
		return found.String()
	}
	kinds, isolations, images, digests, sizes := set{}, set{}, set{}, set{}, set{}
	var apiPaths, filePaths []float64
	for _, report := range u.reports {
		kinds.add(report.Kind)
		isolations.add(report.Description.Isolation)
		images.add(report.Description.Image)
		digests.add(report.Description.ImageDigest)
		sizes.add(report.Description.Size.String())
		if report.NetworkPathMS != nil {
			apiPaths = append(apiPaths, *report.NetworkPathMS)
		}
	}
	for _, a := range u.attempts {
		if a.Sandbox != nil && a.Sandbox.FileHostMS != nil {
			filePaths = append(filePaths, *a.Sandbox.FileHostMS)
		}
	}
	facts.ProviderKind = kinds.String()
	facts.Isolation = cmp.Or(seen(func(f *protocol.SandboxFacts) string { return f.Isolation }), isolations.String())
	facts.Image = cmp.Or(seen(func(f *protocol.SandboxFacts) string { return f.Image }), images.String())
	facts.ImageDigest = cmp.Or(seen(func(f *protocol.SandboxFacts) string { return f.ImageDigest }), digests.String())
	facts.RealSize = cmp.Or(seen(func(f *protocol.SandboxFacts) string { return f.Size }), sizes.String())
	facts.SandboxRegion = seen(func(f *protocol.SandboxFacts) string { return f.Region })
	facts.NetworkPathMS, facts.FileHostMS = known(stats.Median(apiPaths)), known(stats.Median(filePaths))
}

// addUpUsage sets what the unit spent, and counts the attempts that did not say.
// The cost is unknown unless every attempt that did say has a price.
func (u *unitData) addUpUsage(facts *Facts) (unmetered int) {
	var seconds, costs []float64
	creates := 0
	for _, a := range u.attempts {
		if a.Usage == nil {
			unmetered++
			continue
		}
		creates, seconds = creates+a.Usage.Creates, append(seconds, a.Usage.SandboxSeconds)
		if a.manifest == nil {
			continue
		}
		if price, ok := a.manifest.Plan.Prices[u.key.Provider]; ok {
			costs = append(costs, cost(price, billedSize(a, facts), a.Usage))
		}
	}
	if len(seconds) > 0 {
		facts.Creates, facts.SandboxSeconds = &creates, total(seconds)
		if len(costs) == len(seconds) {
			facts.Cost = total(costs)
		}
	}
	return unmetered
}

// billedSize is the real size where that is known, and else the size asked for.
func billedSize(a attempt, facts *Facts) providers.Size {
	candidates := []string{facts.RealSize, a.Size}
	if a.Sandbox != nil {
		candidates = slices.Insert(candidates, 0, a.Sandbox.Size)
	}
	for _, text := range candidates {
		if size, err := providers.ParseSize(text); err == nil {
			return size
		}
	}
	return providers.Size{}
}

func cost(price protocol.Price, size providers.Size, usage *protocol.Usage) float64 {
	hourly := price.PerVCPUHour*size.VCPUs + price.PerGiBHour*size.MemoryGiB
	return hourly*usage.SandboxSeconds/3600 + price.PerCreate*float64(usage.Creates)
}

// total sorts first, so that the order of the lines cannot change the rounding.
func total(values []float64) *float64 {
	slices.Sort(values)
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return known(Round(sum))
}
