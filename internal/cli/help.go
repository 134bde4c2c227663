package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandclock/sandclock/internal/buildinfo"
	"github.com/sandclock/sandclock/internal/layout"
)

// addHelp gives root --version, help that fits the terminal, and cobra's own
// commands with examples like the others'.
func (a *App) addHelp(root *cobra.Command) {
	root.Version = buildinfo.Text(buildinfo.Get())
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		about := cmd.Long
		if about == "" {
			about = cmd.Short
		}
		fmt.Fprint(a.Stdout, fitHelp(strings.TrimSpace(about)+"\n\n"+cmd.UsageString(), a.Terminal(a.Stdout).Columns))
	})
	if !root.HasSubCommands() {
		return
	}
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  " + cmd.CommandPath() + " run"
		case "completion":
			describeCompletion(cmd)
		}
	}
}

func describeCompletion(cmd *cobra.Command) {
	loaders := map[string]string{"fish": "  %s | source", "powershell": "  %s | Out-String | Invoke-Expression", "bash": "  source <(%s)", "zsh": "  source <(%s)"}
	cmd.Example = fmt.Sprintf(loaders["bash"], cmd.CommandPath()+" bash")
	for _, shell := range cmd.Commands() {
		generate := shell.RunE
		shell.Example = fmt.Sprintf(loaders[shell.Name()], shell.CommandPath())
		shell.RunE = func(cmd *cobra.Command, args []string) error { return Printed(generate(cmd, args)) }
	}
}

// listEntry is a flag or a command, and what it does.
var listEntry = regexp.MustCompile(`^( +-.*?  +|  [a-z]+ +)(\S.*)$`)

const (
	// narrowestText is the least room that is worth using beside a flag.
	narrowestText = 30
	textIndent    = 8
)

// fitHelp wraps what is too wide, except command lines, which must stay whole to be copied.
func fitHelp(help string, columns int) string {
	var fitted []string
	for block := range strings.SplitSeq(strings.TrimSpace(help), "\n\n") {
		lines := strings.Split(block, "\n")
		switch {
		case !slices.ContainsFunc(lines, func(line string) bool { return len(line) > columns }):
		case lines[0] == "Usage:" || lines[0] == "Examples:" || strings.HasPrefix(block, "\t"):
		case strings.HasSuffix(lines[0], "Flags:") || lines[0] == "Available Commands:":
			block = fitList(lines, columns)
		default:
			block = strings.Join(layout.Wrap(block, columns), "\n")
		}
		fitted = append(fitted, block)
	}
	return strings.Join(fitted, "\n\n") + "\n"
}

func fitList(lines []string, columns int) string {
	for i, line := range lines {
		parts := listEntry.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		name, indent := parts[1], len(parts[1])
		if columns-indent < narrowestText {
			name, indent = "  "+strings.TrimSpace(name)+"\n"+strings.Repeat(" ", textIndent), textIndent
		}
		lines[i] = name + strings.Join(layout.Wrap(parts[2], max(columns-indent, 1)), "\n"+strings.Repeat(" ", indent))
	}
	return strings.Join(lines, "\n")
}
