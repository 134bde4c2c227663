package stats

import "sort"

// A Sample is the calls of several trials, pooled, each knowing its trial.
type Sample struct {
	// values is ascending, and trialOf[i] is the trial of values[i].
	values  []float64
	trialOf []int32
	// sums and sizes are by trial.
	sums  []float64
	sizes []int32
}

// Pool gathers the values of trials, leaving out trials that have none. The
// order of the trials decides which resamples are drawn, so keep it fixed.
func Pool(trials [][]float64) *Sample {
	total := 0
	for _, trial := range trials {
		total += len(trial)
	}
	s := &Sample{
		values: make([]float64, 0, total), trialOf: make([]int32, 0, total),
		sums: make([]float64, 0, len(trials)), sizes: make([]int32, 0, len(trials)),
	}
	for _, trial := range trials {
		if len(trial) == 0 {
			continue
		}
		sum := 0.0
		for _, v := range trial {
			s.values, s.trialOf = append(s.values, v), append(s.trialOf, int32(len(s.sums)))
			sum += v
		}
		s.sums, s.sizes = append(s.sums, sum), append(s.sizes, int32(len(trial)))
	}
	sort.Sort((*byValue)(s))
	return s
}

// Len returns the number of values.
func (s *Sample) Len() int { return len(s.values) }

// Percentile returns a nearest-rank percentile of the pooled values, or NaN if there are none.
func (s *Sample) Percentile(percent int) float64 { return Percentile(s.values, percent) }

func (s *Sample) mean() float64 {
	total := 0.0
	for _, sum := range s.sums {
		total += sum
	}
	return total / float64(len(s.values))
}

// byValue sorts two slices in step, which takes less memory than one of pairs.
type byValue Sample

func (s *byValue) Len() int { return len(s.values) }

func (s *byValue) Less(i, j int) bool { return s.values[i] < s.values[j] }

func (s *byValue) Swap(i, j int) {
	s.values[i], s.values[j] = s.values[j], s.values[i]
	s.trialOf[i], s.trialOf[j] = s.trialOf[j], s.trialOf[i]
}
