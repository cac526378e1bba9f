"""Event graphs, snapshot sequences and static graphs: readers, generators and samples."""
