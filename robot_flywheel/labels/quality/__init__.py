"""How far labels can be trusted: agreement, consensus, and the monitor on each annotator."""
