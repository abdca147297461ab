"""What editors read and change: questions, doctors and placements. None of it names an anonymous author."""
