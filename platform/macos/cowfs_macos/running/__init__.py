"""Running commands on macOS."""
