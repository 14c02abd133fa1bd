"""A case as data: recipes, layouts, replies and case files."""
