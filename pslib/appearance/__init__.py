"""Sources of evidence: each scores every part at every state of the grid."""
