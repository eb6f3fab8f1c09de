"""An agent's file tools, at the end that has the engine."""
