"""One reader for each kind of column. It learns its format in `fit`, and is stored."""
