"""The API as JSON-RPC 2.0. docs/rpc.md is the protocol."""
