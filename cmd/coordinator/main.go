// Command coordinator is `sandclock coordinator` alone. It links no provider.
package main

import (
	"github.com/spf13/cobra"

	"github.com/sandclock/sandclock/internal/benchtable"
	"github.com/sandclock/sandclock/internal/cli"
	"github.com/sandclock/sandclock/internal/cli/coordinatorcmd"
)

func main() {
	cli.Main(func(app *cli.App) *cobra.Command {
		app.Benchmarks = benchtable.All
		return coordinatorcmd.Command(app)
	})
}
