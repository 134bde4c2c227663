package agent

import (
	"context"
	"errors"
	"sync"
)

// A scope holds the processes of one task's agent. It travels in the context,
// which lets an [Agent] stay a plain function, and be wrapped like one.
type scope struct {
	mu        sync.Mutex
	processes map[*program]*process
	ended     bool
}

type scopeKey struct{}

func withScope(ctx context.Context) (_ context.Context, end func()) {
	s := &scope{processes: map[*program]*process{}}
	return context.WithValue(ctx, scopeKey{}, s), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ended = true
		for _, process := range s.processes {
			process.stop()
		}
	}
}

// process returns p's process in this scope, which it starts on first use.
func (s *scope) process(p *program) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, errors.New("the task has ended")
	}
	if s.processes[p] == nil {
		started, err := startProcess(p.command, p.log)
		if err != nil {
			return nil, err
		}
		s.processes[p] = started
	}
	return s.processes[p], nil
}
