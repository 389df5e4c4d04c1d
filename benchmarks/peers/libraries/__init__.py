"""How each library is driven. These modules run in that library's own environment."""
