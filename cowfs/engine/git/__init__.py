"""The engine of a git view: snapshots of the project, kept in a shadow repository."""
