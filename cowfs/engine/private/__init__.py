"""Private mode: a lazy overlay on the project, which a commit publishes."""
