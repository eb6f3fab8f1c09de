"""Commands on Windows: job objects, PowerShell, and threads in the place of `poll`."""
