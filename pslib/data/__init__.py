"""Pictures, video, label formats, named data sets and generated scenes."""
