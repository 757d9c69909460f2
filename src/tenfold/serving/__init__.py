"""A model behind HTTP. All but `server` need the `web` extra."""
