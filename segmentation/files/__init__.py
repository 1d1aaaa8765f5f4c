"""Pictures and volumes in plain files, read alike for training and for segmenting."""
