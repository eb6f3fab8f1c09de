"""What the packages of Linux and of macOS have in common."""
