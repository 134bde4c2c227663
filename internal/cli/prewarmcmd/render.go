package prewarmcmd

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/sandclock/sandclock/internal/bench/prewarm"
)

// render gives what prewarming saves, and then what it costs.
func render(answers []prewarm.Answer) string {
	var waits, waste, verdicts []string
	for _, a := range answers {
		place := fmt.Sprintf("%s\t%v s\t", a.Case, a.ModelDelaySeconds)
		waste = append(waste, place+fmt.Sprintf("%d\t%d\t%d\t%.3f", a.Played, a.Failed, a.Unused, a.Wasted.Seconds()))
		if a.Case == prewarm.CaseTool {
			waits = append(waits, place+waitCells(a.Wait))
			verdicts = append(verdicts, fmt.Sprintf("When the model takes %v s, %s.\n", a.ModelDelaySeconds, verdict(a.Wait)))
		}
	}
	var parts []string
	if len(waits) > 0 {
		parts = append(parts,
			table("The first tool call's mean wait for a sandbox, in ms", "case\tdelay\tpairs\twithout\twith\tchange\t95% interval", waits),
			strings.Join(verdicts, ""))
	}
	if len(waste) > 0 {
		parts = append(parts,
			table("Unused prewarms, and their time from create request to parking", "case\tdelay\tconversations\tfailed\tunused\tsandbox-seconds", waste))
	}
	return strings.Join(parts, "\n")
}

func waitCells(w *prewarm.Wait) string {
	if w == nil {
		return "0\t-\t-\t-\t-"
	}
	interval := "-"
	if w.Change != nil {
		interval = fmt.Sprintf("%+.1f to %+.1f", w.Change.Low, w.Change.High)
	}
	return fmt.Sprintf("%d\t%.1f\t%.1f\t%+.1f\t%s", w.Pairs, w.Off, w.On, w.On-w.Off, interval)
}

func verdict(w *prewarm.Wait) string {
	switch {
	case w == nil:
		return "no pair succeeded, so there is nothing to compare"
	case w.Change == nil:
		return "one pair cannot tell a change from noise: raise --iterations"
	case w.Change.High < 0:
		return fmt.Sprintf("prewarming saves %.1f ms", w.Off-w.On)
	case w.Change.Low > 0:
		return fmt.Sprintf("prewarming costs %.1f ms", w.On-w.Off)
	}
	return "the change is within the noise"
}

func table(title, header string, rows []string) string {
	var out strings.Builder
	out.WriteString(title + "\n")
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range append([]string{header}, rows...) {
		fmt.Fprintln(columns, row+"\t")
	}
	_ = columns.Flush() // A strings.Builder never fails.
	return out.String()
}
