"""`python -m engine` is `dgnn`."""

from engine.cli.main import main

main()
