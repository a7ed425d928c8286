"""`python -m torchloupe`."""

from torchloupe.cli import main

main()
