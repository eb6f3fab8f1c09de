"""What the tests share. Nothing here imports cowfs, so it can judge cowfs."""
