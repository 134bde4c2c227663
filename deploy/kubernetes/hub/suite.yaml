# What each night's run measures. The providers' settings are in each region's providers.yaml.
trials: 40
parallel: 10
regions: [us-east, eu-west]
budget: {creates: 400, duration: 4h}
benchmarks:
  - files
providers:
  e2b: {}
  daytona: {}
