"""The Markdown reports, tables and workbook of the classic test."""
