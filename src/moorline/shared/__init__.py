"""Rules, skills and knowledge that are copied from another git repository, at a pinned commit."""
