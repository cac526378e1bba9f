"""What a trained event model keeps of its events, so that it can go on from them."""
