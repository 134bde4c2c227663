package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// TrialsToBoundP95 is the fewest trials that give a calibrated p95 an upper bound.
// With fewer, more than 2.5% of runs see no trial from the slowest 5%.
const TrialsToBoundP95 = 72

// rankInterval bounds a percentile without assuming any distribution. At worst
// every call of a trial is alike, so that each trial lies wholly above or below
// the true percentile. The share of values below it is then binomial, and
// otherwise it varies less.
func (s *Sample) rankInterval(percent int) *Interval {
	trials := s.effectiveTrials()
	below := distuv.Binomial{N: float64(trials), P: float64(percent) / 100}
	// No more than a tail of runs have at most few, or at least many, trials below.
	few, many := 0, trials+1
	for below.CDF(float64(few+1)) <= tail {
		few++
	}
	for 1-below.CDF(float64(many-2)) <= tail {
		many--
	}
	interval := &Interval{Low: s.values[few*len(s.values)/trials], High: math.Inf(1)}
	if many <= trials {
		interval.High = s.values[(many*len(s.values)+trials-1)/trials-1]
	}
	return interval
}

// effectiveTrials is Kish's effective sample size: trials of unequal length count for fewer.
func (s *Sample) effectiveTrials() int {
	squares := 0
	for _, size := range s.sizes {
		squares += int(size) * int(size)
	}
	return len(s.values) * len(s.values) / squares
}

// expandedCut is how many resamples lie beyond each end of Hesterberg's expanded
// percentile interval, which makes up for a variance that is estimated, and low by (n−1)/n.
func expandedCut(trials int) int {
	n := float64(trials)
	return int(Resamples * distuv.UnitNormal.CDF(studentsT(n-1).Quantile(tail)*math.Sqrt(n/(n-1))))
}
