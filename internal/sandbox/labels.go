package sandbox

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
)

// RandomID returns 12 random hex digits, for nonces and default names.
func RandomID() string {
	var raw [6]byte
	_, _ = rand.Read(raw[:]) // It never fails.
	return hex.EncodeToString(raw[:])
}

// ProcessLabel is the host label of sandboxes that a one-process command makes.
// It lets `reap` tell, on the same machine, whether their maker still runs.
func ProcessLabel() string {
	return fmt.Sprintf("%s%d", machinePrefix(), os.Getpid())
}

// machinePrefix is the same for exactly the processes that see the same process IDs.
func machinePrefix() string {
	name, _ := os.Hostname()
	machine, _ := os.ReadFile("/etc/machine-id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", name, machine, namespace))
	return "pid-" + hex.EncodeToString(sum[:6]) + "-"
}
