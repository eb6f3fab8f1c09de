"""A plain directory that stands in for the mount of a private view: the *working copy*."""
