package stats

import (
	"math"
	"slices"
)

// selectNth returns the value that sorting would put at index n. It reorders values.
func selectNth(values []float64, n int) float64 {
	// The limit on passes bounds the time that an unlucky order can take.
	for passes := 64; len(values) > pivotSample && passes > 0; passes-- {
		pivot := pivotFor(values, n)
		below := moveToFront(values, pivot)
		if n < below {
			values = values[:below]
			continue
		}
		notAbove := below + moveToFront(values[below:], math.Nextafter(pivot, math.Inf(1)))
		if n < notAbove {
			return pivot
		}
		values, n = values[notAbove:], n-notAbove
	}
	slices.Sort(values)
	return values[n]
}

const pivotSample = 16

// pivotFor picks a value that is likely to be a little nearer the middle than
// index n. An interval's bounds are near the ends, so one pass drops most values.
func pivotFor(values []float64, n int) float64 {
	var sample [pivotSample]float64
	for i := range sample {
		sample[i] = values[i*len(values)/pivotSample]
	}
	slices.Sort(sample[:])
	return sample[1+n*(pivotSample-2)/len(values)]
}

// moveToFront puts the values below limit first, and counts them. It always
// swaps, because a branch on random data costs more than a swap.
func moveToFront(values []float64, limit float64) (count int) {
	for i, v := range values {
		values[i], values[count] = values[count], v
		if v < limit {
			count++
		}
	}
	return count
}
