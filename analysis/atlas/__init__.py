"""The atlas: which communities of doctors read which groups of questions."""
