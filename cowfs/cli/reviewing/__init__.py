"""The interactive review: what it asks about, how it asks, and how it acts on the answers."""
