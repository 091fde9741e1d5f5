"""The compiled code of trees. Nothing outside `trees` may import it."""
