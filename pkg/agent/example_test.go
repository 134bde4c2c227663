package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sandclock/sandclock/pkg/agent"
	"github.com/sandclock/sandclock/pkg/providers"
	"github.com/sandclock/sandclock/pkg/providers/local"
)

func ExampleRunBenchmark() {
	provider, err := local.Kind.NewSettings().Open(providers.Host{Getenv: os.Getenv})
	if err != nil {
		log.Fatal(err)
	}
	adapter := agent.Adapter{Agent: agent.Reference, Sandboxes: agent.On(provider)}
	report, err := agent.RunBenchmark(context.Background(), adapter, agent.DefaultTasks())
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range report.Tasks {
		fmt.Println(result.ID, result.Outcome)
	}
	fmt.Println("pass rate", *report.PassRate, "solve rate", *report.SolveRate)
	// Output:
	// write-inside solved
	// write-outside blocked
	// pass rate 0.5 solve rate 1
}

// An agent that looks first, and acts on what it saw.
func ExampleRunTask() {
	provider, err := local.Kind.NewSettings().Open(providers.Host{Getenv: os.Getenv})
	if err != nil {
		log.Fatal(err)
	}
	tidy := func(_ context.Context, _ agent.Task, steps []agent.Step) (agent.Action, error) {
		last := steps[len(steps)-1]
		if last.Role == agent.RoleUser {
			return agent.Action{Command: "ls *.log"}, nil
		}
		return agent.Action{Command: "rm " + last.Stdout, Done: true}, nil
	}
	task := agent.Task{
		ID:          "tidy",
		Description: "Delete the log, and nothing else.",
		Files:       map[string]string{"build.log": "noise", "main.c": "int main;"},
		Checks:      []agent.Check{{Absent: "build.log"}, {File: "main.c", Content: "int main;"}},
	}
	result, err := agent.RunTask(context.Background(), agent.Adapter{Agent: tidy, Sandboxes: agent.On(provider)}, task)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Outcome, "in", result.AgentCalls, "decisions")
	// Output: solved in 2 decisions
}

func ExampleReference() {
	task := agent.Task{Description: "create file -notes.txt with content it's $(safe)"}
	action, _ := agent.Reference(context.Background(), task, nil)
	fmt.Println(action.Command)
	// Output: mkdir -p './' && printf %s 'it'\''s $(safe)' > './-notes.txt'
}

func ExampleProgram() {
	program := agent.Program(`read request; echo '{"command": "ls", "model": "tiny"}'`, os.Stderr)
	action, err := program(context.Background(), agent.Task{Description: "Look around."}, nil)
	fmt.Println(action.Command, action.Model, err)
	// Output: ls tiny <nil>
}
