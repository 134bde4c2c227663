package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how soon a second signal is taken for the first one again.
// timeout(1) and some shells signal a process and then its whole group.
const echoWindow = 150 * time.Millisecond

// interrupts delivers each request to stop once.
func interrupts() <-chan os.Signal {
	received := make(chan os.Signal, 2)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(received, syscall.SIGHUP)
	}
	// A closed pipe must be an error on a write, and not death before the cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return withoutEchoes(received)
}

func withoutEchoes(received <-chan os.Signal) <-chan os.Signal {
	meant := make(chan os.Signal, 2)
	go func() {
		defer close(meant)
		var last time.Time
		for s := range received {
			if time.Since(last) >= echoWindow {
				last = time.Now()
				meant <- s
			}
		}
	}()
	return meant
}
