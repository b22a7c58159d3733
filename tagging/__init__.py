"""What agents import to stamp and log their tasks. Standard library only."""
