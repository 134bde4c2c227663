// Package reportcmd is the report command.
package reportcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandclock/sandclock/internal/cli"
	"github.com/sandclock/sandclock/internal/leaderboard"
	"github.com/sandclock/sandclock/internal/plaintext"
	"github.com/sandclock/sandclock/internal/report"
	"github.com/sandclock/sandclock/internal/runfolder"
)

// Command returns the report command.
func Command(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report PATH...",
		Short: "Print the leaderboard of saved runs",
		Long: `Print the leaderboard of run folders, or of bare trials.jsonl files.

Several paths are joined, such as runs made in different regions. The paths are
only read, and no sandbox is made.`,
		Example: `  sandclock report runs/nightly
  sandclock report runs/us-east runs/eu-west --format markdown`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return fmt.Errorf("give a run folder or a %s file", runfolder.TrialsFile)
			}
			return nil
		},
	}
	flags := report.AddFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		runs, err := read(app, paths)
		if err != nil {
			return cli.Usage(err)
		}
		return flags.Print(app, leaderboard.Build(runs, flags.Options()), runs)
	}
	return cmd
}

func read(app *cli.App, paths []string) ([]runfolder.Run, error) {
	var runs []runfolder.Run
	for _, path := range paths {
		run, err := runfolder.Read(path)
		if err != nil {
			return nil, err
		}
		for _, warning := range run.Warnings {
			fmt.Fprintln(app.Stderr, plaintext.Line("warning: "+path+": "+warning))
		}
		if run.Manifest == nil && len(run.Results) == 0 {
			return nil, fmt.Errorf("%s holds no attempts: give the folder of a run that has started", path)
		}
		runs = append(runs, run)
	}
	return runs, nil
}
