CREATE TABLE orders (
  code CHAR(3)
);
