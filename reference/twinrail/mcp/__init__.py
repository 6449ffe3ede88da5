"""What agent hosts talk to: the MCP server, the hooks, and the entries that tell a host of both."""
