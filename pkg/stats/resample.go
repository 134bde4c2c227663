package stats

import (
	"math/bits"
	"math/rand/v2"
)

// A resampler draws whole trials with replacement. A resample is never built: it
// is only a weight for each trial, the number of times that the trial was drawn.
type resampler struct {
	*Sample
	random  rand.PCG
	weights []int32
	// total is the number of values in the current resample.
	total int

	// The sorted values are cut into blocks. before has a row for each block, which
	// counts each trial's values in all the blocks before it.
	blockLen int
	before   []int32
}

func newResampler(s *Sample) *resampler {
	const shortestBlock = 32
	trials := len(s.sizes)
	// Blocks as long as a row keep the table to four bytes for each value.
	r := &resampler{Sample: s, weights: make([]int32, trials), blockLen: max(trials, shortestBlock)}
	r.random.Seed(Seed, Seed)
	r.before = make([]int32, 0, (len(s.values)/r.blockLen+1)*trials)
	seen := make([]int32, trials)
	for i, trial := range s.trialOf {
		if i%r.blockLen == 0 {
			r.before = append(r.before, seen...)
		}
		seen[trial]++
	}
	return r
}

// draw moves on to the next resample, and returns its mean.
func (r *resampler) draw() (mean float64) {
	weights := r.weights
	clear(weights)
	// One random word gives several draws, as its leading digits in base
	// len(weights). Leaving 24 of its bits unused keeps the bias below 2⁻²⁴.
	perWord := max(40/bits.Len(uint(len(weights))), 1)
	for left := len(weights); left > 0; left -= perWord {
		word := r.random.Uint64()
		for range min(perWord, left) {
			var trial uint64
			trial, word = bits.Mul64(word, uint64(len(weights)))
			weights[trial]++
		}
	}
	sums, sizes := r.sums[:len(weights)], r.sizes[:len(weights)]
	sum, total := 0.0, 0
	for trial, weight := range weights {
		// The outer conversion forbids a fused multiply-add, which only some CPUs have.
		sum += float64(float64(weight) * sums[trial])
		total += int(weight) * int(sizes[trial])
	}
	r.total = total
	return sum / float64(total)
}

// percentile returns the index in values of a percentile of the current resample.
func (r *resampler) percentile(percent int) int {
	rank := nearestRank(r.total, percent)
	// A value weighs 1 on average, so the weight that is missing at one block says
	// how far away the answer is. That takes fewer steps than halving.
	lowest, highest := 0, (len(r.values)-1)/r.blockLen
	block := min((nearestRank(len(r.values), percent)+r.blockLen/2)/r.blockLen, highest)
	for {
		missing := rank - r.weightBefore(block)
		if missing > 0 {
			lowest = block + 1
		} else {
			highest = block - 1
		}
		jump := missing / r.blockLen
		if lowest > highest || (-2 < jump && jump < 2) {
			return r.walk(block*r.blockLen, missing)
		}
		block = min(max(block+jump, lowest), highest)
	}
}

// weightBefore returns how many of the resample's values lie before a block.
func (r *resampler) weightBefore(block int) (sum int) {
	counts := r.before[block*len(r.weights):][:len(r.weights)]
	for trial, weight := range r.weights {
		sum += int(weight) * int(counts[trial])
	}
	return sum
}

// walk returns the index of the value that makes up the weight that is missing
// before start. If none is missing, that value lies behind start.
func (r *resampler) walk(start, missing int) int {
	weights, trialOf, i := r.weights, r.trialOf, start
	if missing > 0 {
		for ; missing > 0; i++ {
			missing -= int(weights[trialOf[i]])
		}
		return i - 1
	}
	for missing <= 0 {
		i--
		missing += int(weights[trialOf[i]])
	}
	return i
}
