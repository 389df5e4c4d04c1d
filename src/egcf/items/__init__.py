"""How items relate to items: co-occurrence, word profiles and the ridge solves over them."""
