"""One reader for each file format. Each turns a file into chunks of text, row by row."""
