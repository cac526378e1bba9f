"""All index work, which depends on the graph and the seed alone."""
