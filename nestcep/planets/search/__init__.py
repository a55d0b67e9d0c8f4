"""The search of a system with several planets, and its guide."""
