"""Plans a snapshot model's steps, and the records that carry snapshots to the device."""
