"""A view's store: the LMDB journal, saved contents and the format version."""
