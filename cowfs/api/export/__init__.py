"""Exports. The client writes them, so that to every view they are outside edits."""
