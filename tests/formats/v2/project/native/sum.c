int sum(va_list ap) {
  return f(va_arg(ap, char *), 3);
}
