# The coordinator reads what to measure, and the job hosts read the providers' settings.
trials: 40
parallel: 2
regions: [us-east, eu-west]
benchmarks:
  - files
providers:
  local: {}
