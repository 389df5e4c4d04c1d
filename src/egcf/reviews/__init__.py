"""Files and tables in, one `Reviews` type out."""
