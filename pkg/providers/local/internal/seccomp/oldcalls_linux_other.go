//go:build linux && !amd64

package seccomp

var (
	oldAttributeCalls []uint32
	oldOpenCalls      []openCall
)
