"""The MCP server: the agents' tools, over standard input and output or HTTP."""
