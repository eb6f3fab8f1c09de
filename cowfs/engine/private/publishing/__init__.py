"""Publishing an overlay: as the mutations of a through view, so that it is all or nothing."""
