package main

import (
	"github.com/spf13/cobra"

	"github.com/sandclock/sandclock/internal/cli"
)

var commands = []func(*cli.App) *cobra.Command{}
