"""What a graph shows, whatever draws it: steps, their folding, and the boxes and arrows."""
