"""Files that are kept as memories, and questions that are put to them."""
