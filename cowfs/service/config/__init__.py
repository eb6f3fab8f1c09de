"""Settings: the keys, the files and variables that give them, and how those layers combine."""
