package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Comparison is a ratio or a difference of two independent estimates.
type Comparison struct {
	Value    float64
	Interval Interval
	// P is the two-sided p-value of there being no difference.
	P float64
}

// Ratio compares a/b with 1, by the log ratio over its bootstrap standard error,
// against Student's t. Unlike a count of resamples, that gives a p as small as a
// large family of comparisons needs. It is not ok without both LogStdErr.
func Ratio(a, b Estimate) (_ Comparison, ok bool) {
	ratio := a.Value / b.Value
	logs, ok := welch(math.Log(ratio), a.LogStdErr, b.LogStdErr, a.Trials, b.Trials)
	return Comparison{
		Value: ratio, P: logs.P,
		Interval: Interval{Low: math.Exp(logs.Interval.Low), High: math.Exp(logs.Interval.High)},
	}, ok
}

// Difference compares a−b with 0, in the same way as [Ratio]. It suits rates,
// and figures that may be zero. It is not ok without both StdErr.
func Difference(a, b Estimate) (_ Comparison, ok bool) {
	return welch(a.Value-b.Value, a.StdErr, b.StdErr, a.Trials, b.Trials)
}

func welch(difference, errA, errB float64, trialsA, trialsB int) (_ Comparison, ok bool) {
	nA, nB := float64(trialsA), float64(trialsB)
	// A bootstrap's variance is too small by (n−1)/n.
	varA, varB := errA*errA*nA/(nA-1), errB*errB*nB/(nB-1)
	stdErr := math.Sqrt(varA + varB)
	if unusable := difference + stdErr; min(trialsA, trialsB) < 2 || math.IsNaN(unusable) || math.IsInf(unusable, 0) {
		return Comparison{Value: difference, P: 1}, false
	}
	c := Comparison{Value: difference, Interval: Interval{Low: difference, High: difference}, P: 1}
	if stdErr == 0 {
		if difference != 0 {
			c.P = 0
		}
		return c, true
	}
	shareA, shareB := varA/(varA+varB), varB/(varA+varB)
	// Half of Welch's degrees of freedom, because the standard error of a median is
	// itself much noisier than that of a mean.
	t := studentsT(0.5 / (shareA*shareA/(nA-1) + shareB*shareB/(nB-1)))
	reach := t.Quantile(1-tail) * stdErr
	c.Interval = Interval{Low: difference - reach, High: difference + reach}
	c.P = 2 * t.CDF(-math.Abs(difference)/stdErr)
	return c, true
}

func studentsT(freedom float64) distuv.StudentsT {
	return distuv.StudentsT{Sigma: 1, Nu: freedom}
}

// Holm returns the p-values adjusted by Holm's step-down method. Calling those
// of at most 0.05 significant makes any false claim in at most 5% of families.
func Holm(p []float64) []float64 {
	order := make([]int, len(p))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(p[a], p[b]) })
	adjusted, floor := make([]float64, len(p)), 0.0
	for step, i := range order {
		floor = max(floor, min(p[i]*float64(len(p)-step), 1))
		adjusted[i] = floor
	}
	return adjusted
}
