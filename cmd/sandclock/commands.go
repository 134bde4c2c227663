package main

import (
	"github.com/spf13/cobra"

	"github.com/sandclock/sandclock/internal/cli"
	"github.com/sandclock/sandclock/internal/cli/agentcmd"
	"github.com/sandclock/sandclock/internal/cli/calibratecmd"
	"github.com/sandclock/sandclock/internal/cli/collectorcmd"
	"github.com/sandclock/sandclock/internal/cli/comparecmd"
	"github.com/sandclock/sandclock/internal/cli/coordinatorcmd"
	"github.com/sandclock/sandclock/internal/cli/doctorcmd"
	"github.com/sandclock/sandclock/internal/cli/importcmd"
	"github.com/sandclock/sandclock/internal/cli/initcmd"
	"github.com/sandclock/sandclock/internal/cli/jobhostcmd"
	"github.com/sandclock/sandclock/internal/cli/lifecyclecmd"
	"github.com/sandclock/sandclock/internal/cli/prewarmcmd"
	"github.com/sandclock/sandclock/internal/cli/providerscmd"
	"github.com/sandclock/sandclock/internal/cli/reapcmd"
	"github.com/sandclock/sandclock/internal/cli/reportcmd"
	"github.com/sandclock/sandclock/internal/cli/resourcescmd"
	"github.com/sandclock/sandclock/internal/cli/runcmd"
	"github.com/sandclock/sandclock/internal/cli/statuscmd"
	"github.com/sandclock/sandclock/internal/cli/summarizecmd"
	"github.com/sandclock/sandclock/internal/cli/versioncmd"
)

var commands = []func(*cli.App) *cobra.Command{
	agentcmd.Command,
	calibratecmd.Command,
	collectorcmd.Command,
	comparecmd.Command,
	coordinatorcmd.Command,
	doctorcmd.Command,
	importcmd.Command,
	initcmd.Command,
	jobhostcmd.Command,
	lifecyclecmd.Command,
	prewarmcmd.Command,
	providerscmd.Command,
	reapcmd.Command,
	reportcmd.Command,
	resourcescmd.Command,
	runcmd.Command,
	statuscmd.Command,
	summarizecmd.Command,
	versioncmd.Command,
}
