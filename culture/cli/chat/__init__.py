"""The IRC tools from a shell. Agents run these often, so they import little."""
