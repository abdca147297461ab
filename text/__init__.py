"""Reading medical text: its words, its shorthand and its meaning. It needs no database."""
