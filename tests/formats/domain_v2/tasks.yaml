version: 2
tasks:
  - id: slow-line
    instruction: Your line 007 is slow. You want a speed of 100.
    setup_actions:
      - {name: slow_down, side: task, arguments: {line: 007, speed: 1}}
    customer_tools: [switch_router]
    actions:
      - {name: set_speed, arguments: {line: 007, speed: 100}}
      - {name: switch_router, side: customer, arguments: {line: 007, on: yes}}
    state_checks:
      - {name: measured_speed, arguments: {line: 007}, returns: 100}
    required_calls:
      - {name: set_speed, arguments: {line: 007}}
    graded: []
