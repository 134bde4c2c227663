//go:build linux && !amd64

package guest

var (
	oldAttributeCalls []uint32
	oldOpenCalls      []openCall
)
