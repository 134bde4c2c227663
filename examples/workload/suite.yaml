# yaml-language-server: $schema=../../docs/suite.schema.json
#
# Time your own commands. This needs no account:
#
#   sandclock run examples/workload/suite.yaml
#
# Add --provider local,docker to compare providers on it.

trials: 20
parallel: 2

benchmarks:
  - script:
      name: word-count
      files: [count.sh]     # from beside this file, into each sandbox's workspace
      setup:                # once in each sandbox, and not timed
        - seq 1 20000 | sed 's/^.*\(..\)$/word\1/' > words.txt
      commands:             # each gets a board: count_ms and archive_ms
        - name: count
          run: sh count.sh words.txt
          repeat: 5
          expect_output: 109 different words
        - name: archive
          run: tar -cf words.tar words.txt && tar -tf words.tar
          repeat: 5
          timeout: 30s
          expect_output: words.txt

providers:
  local: {}
