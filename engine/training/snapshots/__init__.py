"""The dataset and the stages of a snapshot model."""
