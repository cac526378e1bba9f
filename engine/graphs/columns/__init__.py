"""Tables to graphs: each column's role, and its ids, times or features."""
