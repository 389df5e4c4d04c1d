"""Tables to and from a SQL database."""
