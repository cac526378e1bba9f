"""What any program needs: files, options, progress, and the machine's limits."""
