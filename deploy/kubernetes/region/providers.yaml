# What this region's job hosts offer. The keys are in the secret provider-keys.
providers:
  e2b: {}
  daytona: {}
