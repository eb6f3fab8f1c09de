"""The adapter for WinFsp. Only `binding` and `mount` need it installed.

WinFsp - Windows File System Proxy, Copyright (C) Bill Zissimopoulos
https://github.com/winfsp/winfsp
"""
