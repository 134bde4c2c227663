package local_test

import (
	"testing"

	"github.com/sandclock/sandclock/internal/localtest"
	"github.com/sandclock/sandclock/pkg/providers"
	"github.com/sandclock/sandclock/pkg/providers/providertest"
)

func TestConformance(t *testing.T) {
	for _, l := range []string{"namespaces", "landlock"} {
		t.Run(l, func(t *testing.T) { t.Parallel(); providertest.Run(t, localtest.At(t, l), providers.Spec{}) })
	}
}
