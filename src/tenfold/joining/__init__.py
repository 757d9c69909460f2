"""Columns derived from related tables: where the queries run, what to derive, and the joined source."""
