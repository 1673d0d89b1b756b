class Tax {
  int Rate() { return 3; }
}
