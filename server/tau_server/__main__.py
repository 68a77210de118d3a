from tau_server.cli import main

main()
