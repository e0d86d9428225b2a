"""The papers' tables: recipes, printed values and the demo dataset."""
