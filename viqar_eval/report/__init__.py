"""Results for people: terminal tables, Markdown, LaTeX, CSV and HTML."""
