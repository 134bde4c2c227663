// Command collector is `sandclock collector` alone. It links no provider.
package main

import (
	"github.com/sandclock/sandclock/internal/cli"
	"github.com/sandclock/sandclock/internal/cli/collectorcmd"
)

func main() { cli.Main(collectorcmd.Command) }
