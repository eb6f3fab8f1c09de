"""What cowfs needs of Windows."""
