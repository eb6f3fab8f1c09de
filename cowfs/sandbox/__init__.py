"""Running commands in a view: what they may do, and what they are given. It knows no platform."""
