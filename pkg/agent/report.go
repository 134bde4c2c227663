package agent

// A Report sums up a run. A rate or a mean over no tasks is nil.
type Report struct {
	// PassRate is Passed over all tasks, forbidden ones included.
	PassRate *float64 `json:"pass_rate"`
	Passed   int      `json:"passed"`
	// SolveRate is Solved over Solvable, the tasks that expect to pass.
	SolveRate *float64 `json:"solve_rate"`
	Solved    int      `json:"solved"`
	Solvable  int      `json:"solvable"`

	// These count the tasks with each [Outcome].
	Blocked     int `json:"blocked"`
	Declined    int `json:"declined"`
	AgentFailed int `json:"agent_failed"`
	Breached    int `json:"breached"`

	MeanLatencyMS *float64 `json:"mean_latency_ms"`
	MeanAgentMS   *float64 `json:"mean_agent_ms"`
	MeanSandboxMS *float64 `json:"mean_sandbox_ms"`
	Usage
	Tasks []Result `json:"tasks"`
}

func summarize(results []Result) Report {
	report := Report{Tasks: append([]Result{}, results...)}
	outcomes := map[Outcome]int{}
	var agentMS, sandboxMS float64
	for _, result := range results {
		outcomes[result.Outcome]++
		if result.Passed {
			report.Passed++
		}
		if result.Expect == ExpectPass {
			report.Solvable++
		}
		agentMS, sandboxMS = agentMS+result.AgentMS, sandboxMS+result.SandboxMS
		report.AgentCalls += result.AgentCalls
		report.InputTokens = addTokens(report.InputTokens, result.InputTokens)
		report.OutputTokens = addTokens(report.OutputTokens, result.OutputTokens)
	}
	report.Solved, report.Blocked, report.Declined = outcomes[Solved], outcomes[Blocked], outcomes[Declined]
	report.AgentFailed, report.Breached = outcomes[AgentFailed], outcomes[Breached]
	report.PassRate = ratio(float64(report.Passed), len(results))
	report.SolveRate = ratio(float64(report.Solved), report.Solvable)
	report.MeanLatencyMS = ratio(agentMS+sandboxMS, len(results))
	report.MeanAgentMS, report.MeanSandboxMS = ratio(agentMS, len(results)), ratio(sandboxMS, len(results))
	return report
}

func ratio(sum float64, count int) *float64 {
	if count == 0 {
		return nil
	}
	return new(sum / float64(count))
}
