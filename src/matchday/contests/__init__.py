"""Templates, joining, spots and entry outcomes."""
