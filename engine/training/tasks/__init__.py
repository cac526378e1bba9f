"""What a model is trained to do: its head, its loss and its metrics."""
