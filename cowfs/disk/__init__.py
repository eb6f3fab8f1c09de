"""The gate for every system call on the project and the store.

Names are bytes, calls are relative to a descriptor, and no call follows a symlink. Callers use
`module.function`, never `from module import function`, so that tests can fail any one call.
"""
