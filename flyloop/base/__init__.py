"""What everything else rests on: errors, time, events, state, descriptions and the random source."""
