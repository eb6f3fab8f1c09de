"""The ways out of, and into, a command's network, which has nothing but a loopback."""
