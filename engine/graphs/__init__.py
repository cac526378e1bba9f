"""Event graphs and static graphs: readers, generators and samples."""
