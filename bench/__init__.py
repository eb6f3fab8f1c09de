"""Measurements of cowfs against a plain directory. Run `python -m bench --help`."""
