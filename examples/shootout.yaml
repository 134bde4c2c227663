# yaml-language-server: $schema=../docs/suite.schema.json
#
# Which hosted provider is fastest from this machine?
#
#   export E2B_API_KEY=... DAYTONA_API_KEY=... MODAL_TOKEN_ID=... MODAL_TOKEN_SECRET=...
#   sandclock doctor examples/shootout.yaml
#   sandclock run examples/shootout.yaml --dry-run
#   sandclock run examples/shootout.yaml
#
# With only some of the keys, add --provider e2b,daytona.

trials: 20      # the fewest that earn a rank
parallel: 4     # 8 vCPUs at once, which fits each entry plan
sizes: [2x4]
budget: {creates: 600, duration: 2h}

benchmarks:
  - files
  - exec
  - startup: {mode: burst, count: 4}

providers:
  e2b:
    # E2B fixes a size when a template is built. Name your own here:
    # sizes: {2x4: my-template}
  daytona:
    # Add what you pay, and rows show an estimated cost. These are not real prices:
    # price: {per_vcpu_hour: 0.05, per_gib_hour: 0.01}
  modal:
