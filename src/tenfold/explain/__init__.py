"""Why a model decides as it does: importance, learning curves, descriptions and performance."""
