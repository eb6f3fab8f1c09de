"""The provider for where the C extension is absent: the same handlers, behind pyfuse3."""
