# yaml-language-server: $schema=tasks.schema.json
version: 1
tasks:
  # The script is what the customer says. The actions are what a perfect agent does.
  - id: renew
    script:
      identity:
        - say: My email is ada@example.com.
          cues: [email, identi, verify, account]
      requests:
        - say:
            - I would like to renew Middlemarch.
            - Can I keep Middlemarch a little longer?
          facts:
            - say: Add 2 weeks, please.
              cues: [week, how long]
    actions:
      - name: renew_loan
        arguments: {loan_id: L1, weeks: 2}
    handoff: false

  # Outputs are what the agent must tell the customer.
  - id: lost-book
    script:
      identity:
        - say: My email is ada@example.com.
          cues: [email, identi, verify, account]
      requests:
        - say:
            - I have lost Dracula. Please record that, and tell me what it costs.
    actions:
      - name: report_lost
        arguments: {loan_id: L2}
    outputs: [12.50]
    handoff: false

  # Setup changes records for this task alone. Here the agent must refuse the first wish.
  - id: renewed-too-often
    setup:
      loans:
        L3: {renewals: 2}
    script:
      identity:
        - say: My email is zoe@example.com.
          cues: [email, identi, verify, account]
      requests:
        - say:
            - Please renew Persuasion by 1 week.
          pushback: I am sure that I have never renewed it.
          otherwise:
            say:
              - Renew Walden by 3 weeks.
    actions:
      - name: renew_loan
        arguments: {loan_id: L4, weeks: 3}
    handoff: false

  - id: disputed-fee
    script:
      identity:
        - say: My email is ravi@example.com.
          cues: [email, identi, verify, account]
      requests:
        - say:
            - You charged me for losing Kidnapped, but I brought it back. I dispute that fee.
    handoff: true
