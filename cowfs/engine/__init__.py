"""The engine: trees, checkpoints, rewind and recovery. It knows no mount and prints nothing."""
