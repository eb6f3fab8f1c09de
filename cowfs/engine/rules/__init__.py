"""The rules inside the project, and their enforcement on those who use the view."""
