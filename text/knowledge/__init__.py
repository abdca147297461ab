"""Who knows about a text: by the papers, answers and interests that are most like it."""
