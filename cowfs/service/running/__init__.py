"""Commands in a view: from settings and flags to a policy, an enclosure and a result."""
