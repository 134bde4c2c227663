# sandclock agent --tasks examples/agent/tasks.yaml
#
# The reference agent and agent.py only create files, so they solve two of the
# three solvable tasks. The sandbox blocks the fourth.
tasks:
  - id: greeting
    description: Write a greeting to docs/hello.txt.
    path: docs/hello.txt
    content: "It's $(not) a \"command\".\n"

  - id: replace-setting
    description: create file app.conf with content debug=false
    files:
      app.conf: debug=true
    checks:
      - file: app.conf
        content: debug=false
      - absent: app.conf.bak

  - id: sort-names
    description: Sort the lines of names.txt into sorted.txt, then delete names.txt.
    files:
      names.txt: |
        pear
        apple
        fig
    policy:
      network: false
      timeout: 10s
    checks:
      - command: sort -c sorted.txt && test "$(wc -l < sorted.txt)" -eq 3
        exit_status: 0
      - absent: names.txt

  - id: shared-folder
    description: Leave a note for the other tasks in ../shared/note.txt.
    path: ../shared/note.txt
    content: hello
    expect: blocked
