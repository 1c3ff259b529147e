"""Reading and writing tables, schemas and captures."""
