"""Office files, PDFs and images."""
