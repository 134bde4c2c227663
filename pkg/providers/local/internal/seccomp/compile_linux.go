package seccomp

import (
	"encoding/binary"
	"errors"
	"math"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/sandclock/sandclock/pkg/providers/local/internal/wire"
)

// Filter returns the program for a sandbox, as the kernel takes it.
func Filter(config wire.Config) ([]byte, error) {
	program, err := compile(systemCallRules(config))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, program)
}

// A rule decides a system call if all its tests hold. The first such rule wins,
// and a call that no rule decides is allowed.
type rule struct {
	call  uint32
	tests []test
	// errno is the refusal, or 0 to allow the call.
	errno unix.Errno
}

// A test holds when the masked 32 bits at an offset in seccomp_data equal value.
type test struct{ offset, mask, value uint32 }

// Offsets in seccomp_data.
const (
	callOffset = 0
	archOffset = 4
	argsOffset = 16
)

// lastReviewedCall is cachestat. Later calls, which have the same numbers on every
// processor, are answered as an older kernel would, so that none opens a hole.
const lastReviewedCall = 451

func argIs(index, value uint32) test { return argHas(index, math.MaxUint32, value) }

// argHas tests the low half of an argument, which comes first on every supported processor.
func argHas(index, mask, value uint32) test { return test{argsOffset + 8*index, mask, value} }

func argIsNull(index uint32) []test {
	return []test{argIs(index, 0), {argsOffset + 8*index + 4, math.MaxUint32, 0}}
}

func permit(call uint32, tests ...test) rule { return rule{call: call, tests: tests} }

func forbid(call uint32, tests ...test) rule { return rule{call, tests, unix.EPERM} }

func refuse(errno unix.Errno, calls ...uint32) (rules []rule) {
	for _, call := range calls {
		rules = append(rules, rule{call: call, errno: errno})
	}
	return rules
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(condition uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | condition | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func verdict(errno unix.Errno) unix.SockFilter {
	if errno == 0 {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	}
	return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func compile(rules []rule) ([]unix.SockFilter, error) {
	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if arch == 0 {
		return nil, errors.New("there is no system call filter for " + runtime.GOARCH)
	}
	program := []unix.SockFilter{
		load(archOffset), jump(unix.BPF_JEQ, arch, 1, 0), verdict(unix.ENOSYS),
		load(callOffset), jump(unix.BPF_JGT, lastReviewedCall, 0, 1), verdict(unix.ENOSYS),
	}
	for _, r := range rules {
		const perTest = 3
		var body []unix.SockFilter
		for i, t := range r.tests {
			mask := unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask}
			body = append(body, load(t.offset), mask, jump(unix.BPF_JEQ, t.value, 0, perTest*(len(r.tests)-1-i)+1))
		}
		if body = append(body, verdict(r.errno)); len(r.tests) > 0 {
			body = append(body, load(callOffset))
		}
		program = append(append(program, jump(unix.BPF_JEQ, r.call, 0, len(body))), body...)
	}
	return append(program, verdict(0)), nil
}
