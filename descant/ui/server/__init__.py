"""The web server: the tools over HTTP and MCP, with authentication, limits and jobs."""
