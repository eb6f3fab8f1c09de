"""What cowfs needs of macOS."""
