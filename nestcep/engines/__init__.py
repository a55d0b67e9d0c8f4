"""Nested sampling by dynesty or ultranest."""
