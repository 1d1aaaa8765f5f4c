"""The site's configuration: its schema, and reading and editing its TOML file."""
