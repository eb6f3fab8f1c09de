"""Reviewing a view: its changes, their patch, review scopes, and git's rules."""
