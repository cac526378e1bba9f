"""Several worker processes: starting and watching them, and their collectives."""
