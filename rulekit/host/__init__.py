"""The plugin host: components, their discovery, and the chain that runs them."""
