package deerflow

import (
	"fmt"
	"math"
)

// maxNumber keeps sums finite and integers exact. In milliseconds it is 31 years.
const maxNumber = 1e12

func rowOf(fields map[string]Value) (Row, error) {
	f := fieldReader{fields: fields}
	row := Row{
		Provider:               orZero(f.text("provider")),
		Scenario:               orZero(f.text("scenario")),
		Workload:               orZero(f.text("workload")),
		Iteration:              orZero(f.whole("iteration")),
		Concurrency:            orZero(f.whole("concurrency")),
		ThreadID:               orZero(f.text("thread_id")),
		UserID:                 orZero(f.text("user_id")),
		AcquireMS:              orZero(f.time("acquire_ms")),
		RunMS:                  orZero(f.time("run_ms")),
		ReleaseMS:              orZero(f.time("release_ms")),
		TotalMS:                orZero(f.time("total_ms")),
		WarmHit:                f.flag("warm_hit"),
		Success:                orZero(f.flag("success")),
		Error:                  f.text("error"),
		Replicas:               f.whole("replicas"),
		IdleTimeout:            (*float64)(f.time("idle_timeout")),
		HealthCheckSkipSeconds: f.time("health_check_skip_seconds"),
		Image:                  f.text("image"),
		NoWarmPool:             orZero(f.flag("no_warmpool")),
		SandboxID:              f.text("sandbox_id"),
		Users:                  max(orZero(f.whole("users")), 1),
		RunID:                  f.text("run_id"),
		ActiveAtAcquire:        f.whole("active_at_acquire"),
		WarmAtAcquire:          f.whole("warm_at_acquire"),
		CleanupMS:              orZero(f.time("cleanup_ms")),
		BarrierWaitMS:          orZero(f.time("barrier_wait_ms")),
		FaultInjected:          orZero(f.flag("fault_injected")),
		ProviderSandboxID:      orZero(f.text("provider_sandbox_id")),
		Size:                   orZero(f.text("size")),
		Tool:                   orZero(f.text("tool")),
	}
	for _, name := range []string{"acquire_ms", "total_ms"} {
		if f.err == nil && row.Success && fields[name].IsNull() {
			return row, fmt.Errorf("a successful row needs %s: add it, or delete the line", name)
		}
	}
	return row, f.err
}

// A fieldReader gives nil for null or nothing, and keeps the first fault.
type fieldReader struct {
	fields map[string]Value
	err    error
}

func (f *fieldReader) text(name string) *string {
	v := f.fields[name]
	return accept(f, name, v.text, v.IsText(), "text in quotes")
}

func (f *fieldReader) flag(name string) *bool {
	v := f.fields[name]
	zeroOrOne := v.isNumber() && (v.number == 0 || v.number == 1)
	return accept(f, name, v.number == 1, v.kind == kindBool || zeroOrOne, "true or false, without quotes")
}

// whole also takes 4.0, which is how data frames save a column that has nulls.
func (f *fieldReader) whole(name string) *int {
	v := f.fields[name]
	fits := v.isNumber() && v.number == math.Trunc(v.number) && math.Abs(v.number) <= maxNumber
	return accept(f, name, int(v.number), fits, "a whole number, without quotes")
}

func (f *fieldReader) time(name string) *Float {
	v := f.fields[name]
	fits := v.isNumber() && v.number >= 0 && v.number <= maxNumber
	return accept(f, name, Float(v.number), fits, "a number from 0 to 1e12, without quotes")
}

func accept[T any](f *fieldReader, name string, value T, fits bool, want string) *T {
	if fits {
		return &value
	}
	if v := f.fields[name]; !v.IsNull() && f.err == nil {
		f.err = fmt.Errorf("%s is %.40s: write %s", name, v.JSON(), want)
	}
	return nil
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
