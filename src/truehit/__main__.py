from truehit.cli import main

main()
