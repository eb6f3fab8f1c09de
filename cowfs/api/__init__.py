"""The Python API. Import it from `cowfs`."""
