# From the top of the repository:
#   sandclock doctor --full examples/plugin/suite.yaml
#   sandclock run examples/plugin/suite.yaml
trials: 20
parallel: 2
benchmarks: [files]
providers:
  # This plugin isolates nothing: its commands run as you.
  folders:
    kind: plugin
    command: python3 examples/plugin/folders.py
