"""The jobs on their timetable, each run as a `mednet` process of its own."""
