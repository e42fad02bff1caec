"""Files and frames to typed cells, and the reading that this settled on. Nothing here knows about rules."""
