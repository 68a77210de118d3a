version: 2
tasks:
  - id: lamp
    script:
      requests:
        - say:
            - My lamp is broken.
    actions:
      - {name: open_ticket, arguments: {note: The lamp arrived broken.}}
    loose: {tickets.note: [lamp]}
    forbidden_calls:
      - {name: transfer_to_human_agents}
    call_order:
      - {first: {name: open_ticket}, then: {name: transfer_to_human_agents}}
