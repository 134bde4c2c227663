package summary

import (
	"slices"

	"github.com/sandclock/sandclock/internal/deerflow"
)

var statisticNames = []string{
	"count", "ok", "errors", "warm_hit_rate",
	"acquire_p50", "acquire_p95", "acquire_p99", "acquire_mean",
	"run_p50", "run_p95", "release_p50",
	"total_p50", "total_p95", "total_p99", "total_mean",
}

// statistics are in the order of statisticNames, over successful rows.
func (g *group) statistics() []deerflow.Value {
	ok := len(g.total)
	rate := deerflow.Int(0)
	if ok > 0 {
		rate = deerflow.Rounded(float64(g.warmHits)/float64(ok), 3)
	}
	times := slices.Concat(
		percentiles(g.acquire, 50, 95, 99), []float64{mean(g.acquire)},
		percentiles(g.run, 50, 95), percentiles(g.release, 50),
		percentiles(g.total, 50, 95, 99), []float64{mean(g.total)},
	)
	values := []deerflow.Value{deerflow.Int(g.rows), deerflow.Int(ok), deerflow.Int(g.rows - ok), rate}
	for _, time := range times {
		values = append(values, deerflow.Rounded(time, 1))
	}
	return values
}

// percentiles are linear and inclusive, and 0 for no values.
func percentiles(values []float64, percents ...int) []float64 {
	sorted := slices.Sorted(slices.Values(values))
	found := make([]float64, len(percents))
	for i, percent := range percents {
		switch place := percent * (len(sorted) - 1); len(sorted) {
		case 0:
		case 1:
			found[i] = sorted[0]
		default:
			below, past := place/100, float64(place%100)
			// The conversions forbid a fused multiply-add, which would round differently.
			found[i] = (float64(sorted[below]*(100-past)) + float64(sorted[below+1]*past)) / 100
		}
	}
	return found
}

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(max(len(values), 1))
}
