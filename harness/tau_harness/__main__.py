from tau_harness.cli import main

main()
