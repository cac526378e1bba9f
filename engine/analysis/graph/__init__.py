"""What can be told of a graph before any run."""
