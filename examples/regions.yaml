# yaml-language-server: $schema=../docs/suite.schema.json
#
# How much does it matter where your agent runs? Each region gets its own boards.
#
# On a machine in each region, with the providers' keys in its environment:
#   sandclock jobhost --nats "$NATS_URL" --region us-east --config examples/regions.yaml
# Anywhere, with no keys:
#   sandclock collector --nats "$NATS_URL" --data runs --http 127.0.0.1:8080
#   sandclock coordinator examples/regions.yaml --nats "$NATS_URL"
#
# Or, with no fleet, run it in each place and join the folders:
#   sandclock run examples/regions.yaml --region us-east --out runs/us-east
#   sandclock report runs/us-east runs/eu-west runs/ap-south

trials: 40
parallel: 4
regions: [us-east, eu-west, ap-south]
budget: {creates: 600, duration: 3h}

benchmarks:
  - files

providers:
  e2b: {}
  # These two use one key, so they share an account, whose limits hold across all regions.
  daytona-us: {kind: daytona, target: us}
  daytona-eu: {kind: daytona, target: eu}
