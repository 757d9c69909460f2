"""Pages that open offline: blocks of text, tables and charts, and the one template that lays them out."""
