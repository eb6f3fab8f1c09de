"""Finding the changes to a plain directory, for the views that have no mount to tell of them."""
