"""Registering the servers with MCP clients."""
