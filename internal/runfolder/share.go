package runfolder

import (
	"unique"

	"github.com/sandclock/sandclock/pkg/protocol"
)

// Most of a line repeats the line before. Results share those parts, or a large
// run would spend more memory on them than on its values.

func shared[T ~string](text T) T { return T(unique.Make(string(text)).Value()) }

func shareText(r *protocol.Result) {
	for _, text := range []*string{&r.Run, &r.Provider, &r.Region, &r.Benchmark, &r.Variant, &r.Size, &r.Host, &r.Step, &r.Error} {
		*text = shared(*text)
	}
	r.Outcome, r.Cleanup, r.Owner = shared(r.Outcome), shared(r.Cleanup), shared(r.Owner)
	if facts := r.Sandbox; facts != nil {
		facts.ID = ""
		for _, text := range []*string{&facts.Image, &facts.ImageDigest, &facts.Isolation, &facts.CPUModel, &facts.Kernel} {
			*text = shared(*text)
		}
	}
}

// maxPooled stops a pool from growing on values that never repeat.
const maxPooled = 4096

type pool[T comparable] map[T]*T

func (p pool[T]) share(value *T) *T {
	if value == nil {
		return nil
	}
	if earlier, ok := p[*value]; ok {
		return earlier
	}
	if len(p) < maxPooled {
		p[*value] = value
	}
	return value
}

type factPool struct {
	sandboxes pool[protocol.SandboxFacts]
	traffic   pool[protocol.Traffic]
	numbers   pool[float64]
}

func newFactPool() factPool {
	return factPool{pool[protocol.SandboxFacts]{}, pool[protocol.Traffic]{}, pool[float64]{}}
}

func (p factPool) share(r *protocol.Result) {
	if r.Sandbox != nil {
		r.Sandbox.FileHostMS = p.numbers.share(r.Sandbox.FileHostMS)
	}
	if r.Load != nil {
		r.Load.ThrottledMS, r.Load.MemoryPressure = p.numbers.share(r.Load.ThrottledMS), p.numbers.share(r.Load.MemoryPressure)
	}
	r.Sandbox, r.Traffic = p.sandboxes.share(r.Sandbox), p.traffic.share(r.Traffic)
}
