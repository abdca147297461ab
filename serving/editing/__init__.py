"""What editors read and change: questions, doctors, placements and synonyms.

None of it names an anonymous author.
"""
