"""Shows results as text, tables, charts and pages. Computes no statistic."""
