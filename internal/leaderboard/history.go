package leaderboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/sandclock/sandclock/internal/runcheck"
	"github.com/sandclock/sandclock/internal/runfolder"
	"github.com/sandclock/sandclock/pkg/stats"
)

// A moment is a trial and its circumstances, which are the same for every metric.
type moment struct {
	result *runfolder.Line
	trial  runcheck.Trial
}

// chronicle puts trials in the order in which they ran. Rounds come before clocks,
// so that skew between job hosts can reorder trials only within a round.
func chronicle(counted []*runfolder.Line) []moment {
	type round struct {
		run    string
		number int
	}
	runStart, firstRound, firstEnd := map[string]time.Time{}, map[string]int{}, map[round]time.Time{}
	history := make([]moment, len(counted))
	for i, r := range counted {
		history[i].result = r
		if start, ok := runStart[r.Run]; !ok || r.Started.Before(start) {
			runStart[r.Run] = r.Started
		}
		if first, ok := firstRound[r.Run]; !ok || r.Round < first {
			firstRound[r.Run] = r.Round
		}
		if end, ok := firstEnd[round{r.Run, r.Round}]; !ok || r.Ended.Before(end) {
			firstEnd[round{r.Run, r.Round}] = r.Ended
		}
	}
	slices.SortStableFunc(history, func(m, n moment) int {
		a, b := m.result, n.result
		if a.Run != b.Run {
			return cmp.Or(runStart[a.Run].Compare(runStart[b.Run]), cmp.Compare(a.Run, b.Run))
		}
		return cmp.Or(cmp.Compare(a.Round, b.Round), a.Started.Compare(b.Started))
	})
	number := 0
	for i := range history {
		r := history[i].result
		if i > 0 && (r.Run != history[i-1].result.Run || r.Round != history[i-1].result.Round) {
			number++
		}
		history[i].trial = runcheck.Trial{
			Round: number, FirstRound: r.Round == firstRound[r.Run],
			Opener: r.Started.Before(firstEnd[round{r.Run, r.Round}]), Load: r.Load,
		}
		if r.Sandbox != nil {
			history[i].trial.CPUModel = r.Sandbox.CPUModel
		}
	}
	return history
}

// summaries returns the trials that measured a metric, in order, each with its own
// summary of it, and when each started.
func (u *unitData) summaries(board *Board) (trials []runcheck.Trial, starts []time.Time) {
	trials, starts = make([]runcheck.Trial, 0, len(u.history)), make([]time.Time, 0, len(u.history))
	var scratch []float64
	for _, m := range u.history {
		values := m.result.Series(board.Metric)
		if len(values) == 0 {
			continue
		}
		if board.Kind == KindRate {
			for _, v := range values {
				m.trial.Value += v
			}
			m.trial.Value /= float64(len(values))
		} else {
			// A copy for each trial would add eight bytes a value to the peak memory.
			scratch = append(scratch[:0], values...)
			slices.Sort(scratch)
			m.trial.Value = stats.Percentile(scratch, 50)
		}
		trials, starts = append(trials, m.trial), append(starts, m.result.Started)
	}
	return trials, starts
}

func timeline(trials []runcheck.Trial, starts []time.Time) *Timeline {
	const maxPoints = 200
	line := &Timeline{Start: knownTime(slices.MinFunc(starts, time.Time.Compare)), Seconds: []float64{}}
	points := min(len(trials), maxPoints)
	for point := range points {
		i := point * (len(trials) - 1) / max(points-1, 1)
		line.Values = append(line.Values, trials[i].Value)
		if line.Start != nil {
			line.Seconds = append(line.Seconds, float64(starts[i].Sub(*line.Start).Milliseconds())/1000)
		}
	}
	return line
}
