"""From audio and a graph to results: times, confidence, rejection, streams and alignment."""
