"""The enclosures of Linux: a mount namespace, bubblewrap and containers."""
