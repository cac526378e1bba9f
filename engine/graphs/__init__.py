"""Event graphs: readers, generators and samples."""
