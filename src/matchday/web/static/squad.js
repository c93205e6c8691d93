// Substitutions.
