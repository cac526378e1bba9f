"""What several runs say when they are put side by side."""
