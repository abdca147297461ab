"""Finding questions by their words, their shorthand and their meaning, in memory."""
