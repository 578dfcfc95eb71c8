"""How far labels can be trusted: agreement, consensus, and the watch on each annotator."""
