int total(int n) { return n * 3; }
