"""Through mode: mutations reach the project at once, after their before-images are saved."""
