"""The dataset and the stages of an event model."""
