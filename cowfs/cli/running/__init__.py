"""What `exec`, `run` and `shell` share."""
